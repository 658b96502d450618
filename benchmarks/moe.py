"""MoE dispatch plus combine on 2 CPU ranks, against MPI and a loop with no peer.

    python -m benchmarks.moe [PYTHON ...] [--tokens 8 128] [--routing uniform ...] [--iters N]
    python -m benchmarks.moe --memory

The tokens are bfloat16 with H 7168, top-8 and 64 experts. Each PYTHON is the interpreter of an
environment with one MPI wheel; each case is told from the run whose unfused form was fastest.
Ratios are of medians, of the slowest rank in each call, with both sides at one placement.
"""

import argparse
import dataclasses
import itertools
import sys

from benchmarks.expert_calls import Pair
from benchmarks.expert_memory import print_memory
from benchmarks.sweeps import (
    add_sweep_options,
    pinned_timer,
    placements_of,
    print_machine,
    print_ratio_of,
    print_times,
    report,
    reported,
)
from comm_ops.bench.machine import describe_machine
from comm_ops.bench.pages import Pages
from comm_ops.bench.results import FUSED, Placed, at_median_placements
from comm_ops.bench.timing import Run, in_turn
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
    machine: dict[str, str]
    balanced: bool
    placed: Placed


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    asked, found = options.extra, []
    timer = pinned_timer(group, progress, asked["iters"], asked["effort"])
    with progress.unhurried("building"):
        machine = describe_machine(with_mpi=True, with_passes=True)
    for routing, tokens in itertools.product(asked["routing"], asked["tokens"]):
        pages, runs = Pages(), {}
        pairs = [Pair(group, tokens, routing, pages) for _ in range(3)]
        for placement in placements_of(options):
            pages.move_to(placement)
            with progress.unhurried("building, and checking"):
                runs[placement] = checked_runs(
                    *(each.placed() for each in pairs), parts=asked["parts"]
                )
        case = f"{tokens} tokens a rank, {routing}"
        found.append(Measured(case, machine, routing == "uniform", timer.time(runs, pages.move_to)))
    report(found, options, group)


def checked_runs(ours: Pair, theirs: Pair, alone: Pair, *, parts: bool) -> dict[str, Run]:
    dispatch, combine = ours.fused()
    runs = {FUSED: in_turn([dispatch, combine])}
    runs[MPI], runs[BARE] = theirs.unfused()
    for pair, name in ((ours, FUSED), (theirs, MPI)):
        pair.spoil_outputs()
        runs[name]()
    ours.require_same_as(theirs)
    runs |= {NO_PEER + name: run for name, run in alone.loops_without_peer().items()}
    return runs | ({"dispatch alone": dispatch, "combine alone": combine} if parts else {})


def print_goals(measured: Measured) -> None:
    placed = measured.placed
    print(f"{measured.case}, where the fastest MPI is {measured.machine['mpi']}")
    print_times(placed)
    loops = [name for name in at_median_placements(placed) if name.startswith(NO_PEER)]
    # The loop gives each rank as many rows, which skewed routing does not.
    loop_goal = NO_PEER_GOAL if measured.balanced else None
    print_ratio_of("  speed-up over MPI", placed, [MPI], [FUSED], MPI_GOAL, at_least=True)
    print_ratio_of("  time over the fastest loop", placed, [FUSED], loops, loop_goal)
    print_ratio_of("  time over the bare Alltoallv", placed, [FUSED], [BARE], None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    add("--tokens", nargs="+", type=positive_int, default=[8, 128], help="on each rank")
    add("--routing", nargs="+", choices=ROUTINGS, default=["uniform", "hot_expert", "one_rank"])
    add("--iters", type=positive_int, help="timed calls of each contender at each placement")
    add("--parts", action="store_true", help="also time dispatch and combine alone")
    add("--memory", action="store_true", help="measure memory, of the grouped operators too")
    add_sweep_options(parser, effort=4)
    asked = vars(parser.parse_args())
    if asked["memory"]:
        print_memory(asked["pythons"][0], asked["tokens"])
        return
    runs = [reported(Measured, python, "benchmarks.moe:task", asked) for python in asked["pythons"]]
    print_machine(runs[0][0].machine)
    for alike in zip(*runs, strict=True):
        print_goals(min(alike, key=lambda each: at_median_placements(each.placed)[MPI].median))


if __name__ == "__main__":
    main()
