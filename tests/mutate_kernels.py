"""Edit our kernels mechanically, and check that `comm-ops run --level all` notices.

python tests/mutate_kernels.py            # the whole campaign; run it again to resume
python tests/mutate_kernels.py 93d65584   # one mutant, judged afresh
"""

import argparse
import sys
from pathlib import Path

from mutation import campaign, records, sources


def parse(argv):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("names", nargs="*", metavar="MUTANT", help="judge these afresh, drawn or not")
    add("--seed", type=int, default=0)
    add("--share", type=float, default=sources.SHARE, help="to draw (default: %(default)s)")
    add("--file", default="", metavar="TEXT", help="only the files with this in their path")
    add("--list", action="store_true", help="print the mutants and their verdicts, and run nothing")
    add("--fresh", action="store_true", help="forget all verdicts first")
    add("--survivors", action="store_true", help="judge the survivors afresh")
    add(
        "--depth",
        choices=records.DEPTHS,
        default=records.DEPTHS[-1],
        help="the last round that survivors go through (default: %(default)s)",
    )
    add("--save", action="store_true", help="keep the cases that killed, to be tried first")
    add("--device", choices=sources.DEVICES, help="only its kernels; both can run side by side")
    add("--folder", type=Path, default=sources.ROOT / "output/mutation", help="for all it writes")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.names if name not in sources.all_mutants()]:
        parser.error(f"no mutant is named {unknown[0]}; --list --share 1 shows them all")
    arguments.mutants = [
        mutant
        for mutant in [sources.all_mutants()[name] for name in arguments.names]
        or sources.drawn(arguments.seed, arguments.share)
        if arguments.file in mutant.file and sources.runs_here(mutant)
        if arguments.device in (None, sources.device_of(mutant))
    ]
    if not arguments.mutants:
        parser.error("that leaves no mutant")
    return arguments


def main(argv=None):
    arguments = parse(argv)
    folder, mutants = arguments.folder.resolve(), arguments.mutants
    log, reasons = records.Verdicts(folder), records.read_reasons()
    outcomes = {name: verdict.outcome for name, verdict in log.read().items()}
    finished = True
    if arguments.list:
        for mutant in sorted(mutants, key=lambda each: (each.file, each.start)):
            print(f"{outcomes.get(mutant.name, ''):9} {mutant}")
    else:
        if arguments.fresh:
            log.clear()
        survivors = [each for each in mutants if outcomes.get(each.name) == "survived"]
        finished = campaign.judge(
            survivors if arguments.survivors else mutants,
            folder,
            arguments.depth,
            again=arguments.survivors or bool(arguments.names),
        )
    verdicts = log.read()
    if arguments.save:
        records.save_first_cases(verdicts.values())
    print(*campaign.summary(mutants, verdicts, reasons), sep="\n")
    if arguments.list:
        return 0
    faults = campaign.faults(mutants, verdicts, reasons)
    print(*faults, "FAIL" if faults or not finished else "PASS", sep="\n")
    return 1 if faults or not finished else 0


if __name__ == "__main__":
    sys.exit(main())
