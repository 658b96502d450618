"""MoE dispatch plus combine on 2 CPU ranks, against MPI and a loop with no peer.

    python -m benchmarks.moe [PYTHON ...] [--tokens 8 128] [--routing uniform ...] [--iters N]
    python -m benchmarks.moe --memory

The tokens are bfloat16 with H 7168, top-8 and 64 experts. Each PYTHON is the interpreter of an
environment with one MPI wheel; each case is told from the run whose unfused form was fastest.
Ratios are of medians, of the slowest rank in each call. Their spread is over the rounds.
"""

import argparse
import dataclasses
import sys

from benchmarks.expert_calls import Pair
from benchmarks.expert_memory import print_memory
from benchmarks.sweeps import pinned_timer, print_ratio_of, print_times, report, reported
from comm_ops.bench.machine import describe_machine
from comm_ops.bench.results import FUSED, Timing
from comm_ops.bench.timing import in_turn
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.operators.moe_family import ROUTINGS
from comm_ops.options import RunOptions, positive_int

MPI_GOAL = 4
NO_PEER_GOAL = 1.25
MPI, BARE, NO_PEER = "unfused on MPI", "its two Alltoallv alone", "no peer, "


@dataclasses.dataclass(frozen=True)
class Measured:
    case: str
    mpi: str
    balanced: bool
    timings: dict[str, Timing]


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    asked = options.extra
    timer = pinned_timer(group, progress, asked["iters"])
    mpi, found = describe_machine(with_mpi=True)["mpi"], []
    for routing in asked["routing"]:
        for tokens in asked["tokens"]:
            ours, theirs, alone = (Pair(group, tokens, routing) for _ in range(3))
            dispatch, combine = ours.fused()
            runs = {FUSED: in_turn([dispatch, combine])}
            with progress.unhurried("building"):
                runs[FUSED]()
            runs[MPI], runs[BARE] = theirs.unfused()
            runs |= {NO_PEER + name: run for name, run in alone.loops_without_peer().items()}
            if asked["parts"]:
                runs |= {"dispatch alone": dispatch, "combine alone": combine}
            timings = timer.time(runs)
            ours.require_same_as(theirs)
            case = f"{tokens} tokens a rank, {routing}"
            found.append(Measured(case, mpi, routing == "uniform", timings))
    report(found, options, group)


def print_goals(measured: Measured) -> None:
    timings = measured.timings
    print(f"{measured.case}, where the fastest MPI is {measured.mpi}")
    print_times(timings)
    loops = (timing for name, timing in timings.items() if name.startswith(NO_PEER))
    fused, loop = timings[FUSED], min(loops, key=lambda timing: timing.median)
    for what, over, under, goal in (
        ("speed-up over MPI", timings[MPI], fused, MPI_GOAL),
        # The loop gives each rank as many rows, which skewed routing does not.
        ("time over the fastest loop", fused, loop, NO_PEER_GOAL if measured.balanced else None),
        ("time over the bare Alltoallv", fused, timings[BARE], None),
    ):
        print_ratio_of(f"  {what}", over, under, goal, at_least=under is fused)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    add("--tokens", nargs="+", type=positive_int, default=[8, 128], help="on each rank")
    add("--routing", nargs="+", choices=ROUTINGS, default=["uniform", "hot_expert", "one_rank"])
    add("--iters", type=positive_int, help="timed calls of each contender (default: 0.25 s)")
    add("--parts", action="store_true", help="also time dispatch and combine alone")
    add("--memory", action="store_true", help="measure memory, of the grouped operators too")
    asked = vars(parser.parse_args())
    if asked["memory"]:
        print_memory(asked["pythons"][0], asked["tokens"])
        return
    runs = [reported(Measured, python, "benchmarks.moe:task", asked) for python in asked["pythons"]]
    for alike in zip(*runs, strict=True):
        print_goals(min(alike, key=lambda measured: measured.timings[MPI].median))


if __name__ == "__main__":
    main()
