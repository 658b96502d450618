"""Plant seeded faults in real runs, one a job, and check how each job ends.

python tests/inject_faults.py --faults 200 --seed 0
"""

import argparse
import collections
import random
import sys
import tempfile
import time
from pathlib import Path

from support.faults import CRASHES, Fault, inject
from support.jobs import OPEN_MPI

_SIGNALS = ["kill", "terminate", "segfault", "abort"]
_HANGS = ["sleep", "spin", "hold_gil", "stop"]
KINDS_BY_MOMENT = {
    "start": [*(kind for kind in CRASHES if "supervisor" not in kind), "stop", "disagree"],
    "set-up": [*CRASHES, *_HANGS],
    "step": [*CRASHES, *_HANGS],
    "timer": [*_SIGNALS, "exit", "stop", "kill_supervisor"],
    "impl": [*CRASHES, *_HANGS, "skip"],
    "exit": _SIGNALS,
}
MOMENT_WEIGHTS = {"start": 3, "set-up": 2, "step": 8, "timer": 4, "impl": 2, "exit": 1}
# Mostly MPI, where a job takes a fifth of the time.
LAUNCHER_WEIGHTS = {"mpi": 6, "run:mpi": 6, "torchrun": 2, "run:torchrun": 1}
if OPEN_MPI:
    LAUNCHER_WEIGHTS |= {"openmpi": 3, "run:openmpi": 1}


def draw(seed, number, launchers):
    """Each fault has a generator of its own, so that one can be run again alone."""
    chance = random.Random(f"{seed}/{number}")
    launcher = chance.choices(launchers, [LAUNCHER_WEIGHTS[each] for each in launchers])[0]
    # Open MPI's environment has no torch.
    moments = [each for each in MOMENT_WEIGHTS if each != "impl" or "openmpi" not in launcher]
    moment = chance.choices(moments, [MOMENT_WEIGHTS[each] for each in moments])[0]
    kind = chance.choice(KINDS_BY_MOMENT[moment])
    python = moment == "impl"
    ranks = chance.randint(2, 3 if python or "torchrun" in launcher else 5)
    if kind == "disagree":
        # Of two ranks that differ, neither is the odd one.
        ranks = max(ranks, 3)
    count = chance.randrange(4 if python else 60)
    return Fault(kind, moment, launcher, ranks, chance.randrange(ranks), count, python)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200, help="how many (default: 200)")
    parser.add_argument("--first", type=int, default=0, help="the number of the first")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--launchers", nargs="+", choices=LAUNCHER_WEIGHTS, default=LAUNCHER_WEIGHTS
    )
    arguments = parser.parse_args(argv)
    tally = {name: collections.Counter() for name in ("launcher", "moment", "kind")}
    bad, longest = [], 0.0
    for number in range(arguments.first, arguments.first + arguments.faults):
        fault = draw(arguments.seed, number, list(arguments.launchers))
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            complaints, output = inject(fault, Path(folder))
        seconds = time.monotonic() - start
        longest = max(longest, seconds)
        for name, counts in tally.items():
            counts[getattr(fault, name)] += 1
        print(f"{number:4} {seconds:5.1f} s  {fault}: {'; '.join(complaints) or 'ok'}", flush=True)
        if complaints:
            bad.append(number)
            print(output, flush=True)
    for name, counts in tally.items():
        print(f"by {name}:", ", ".join(f"{key} {count}" for key, count in counts.most_common()))
    print(f"{arguments.faults - len(bad)} of {arguments.faults} jobs ended as they should")
    print(f"the longest took {longest:.1f} s" + (f"; look at {bad}" if bad else ""))
    return 1 if bad else 0


if __name__ == "__main__":
    sys.exit(main())
