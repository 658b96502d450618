"""The grouped and quantised matmul operators on 2 CPU ranks, against their products alone.

    python -m benchmarks.grouped_and_quantised [--ops NAME ...] [--sizes decode] [--transposed]

Outputs are bfloat16. The products alone start from the same operands, and take the fastest of
torch's ways on this processor. Ratios are of medians, of the slowest rank in each call.
"""

import argparse
import dataclasses
import itertools
import sys

import torch

from benchmarks.product_calls import (
    PRODUCTS,
    QUANTISED,
    SEND_FIRST,
    SEND_LAST,
    Grouped,
    Quantised,
    checked_fused,
)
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
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.operators.grouped_routing import ROUTINGS
from comm_ops.options import RunOptions, positive_int

GOAL = 1.15
SIZES = ("decode", "prefill")
# An attention output of hidden size 4096; and 8 experts a rank, of hidden size 2048 and inner
# size 768, for 8 and 128 tokens at top-8: gate and up together, then down.
SHAPES: dict[str, dict[str, Shape]] = {
    QUANTISED: {"decode": (8, 4096, 4096), "prefill": (128, 4096, 4096)},
    SEND_FIRST: {"decode": (64, 2048, 1536, 8), "prefill": (1024, 2048, 1536, 8)},
    SEND_LAST: {"decode": (64, 768, 2048, 8), "prefill": (1024, 768, 2048, 8)},
}


@dataclasses.dataclass(frozen=True)
class Measured:
    case: str
    ways: list[str]
    machine: dict[str, str]
    placed: Placed


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    asked, found = options.extra, []
    torch.manual_seed(group.rank)
    timer = pinned_timer(group, progress, asked["iters"], asked["effort"])
    for name, size in itertools.product(asked["ops"], asked["sizes"]):
        shape, transposed, pages, runs = SHAPES[name][size], asked["transposed"], Pages(), {}
        with progress.unhurried("building, and trying torch's products"):
            machine = describe_machine(with_mpi=False, with_passes=True)
            calls = (
                Quantised(group, shape, transposed, pages)
                if name == QUANTISED
                else Grouped(name, group, shape, asked["routing"], pages, transposed)
            )
            for placement in placements_of(options):
                pages.move_to(placement)
                runs[placement] = {FUSED: checked_fused(calls), **calls.products(asked["float32"])}
        placed = timer.time(runs, pages.move_to)
        ways = list(dict.fromkeys(group.all_gather(calls.fastest[0])))
        found.append(Measured(f"{name} {format_shape(shape)}", ways, machine, placed))
    report(found, options, group)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--ops", nargs="+", choices=SHAPES, default=list(SHAPES))
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--routing", choices=ROUTINGS[:2], default="uniform", help="of the grouped operators")
    add("--transposed", action="store_true", help="lay the weights out as torch.nn.Linear does")
    add("--float32", action="store_true", help="also time products on operands kept in float32")
    add("--iters", type=positive_int, help="timed calls of each contender at each placement")
    add_sweep_options(parser, effort=15)
    task_name = "benchmarks.grouped_and_quantised:task"
    found = reported(Measured, sys.executable, task_name, vars(parser.parse_args()))
    print_machine(found[0].machine)
    for measured in found:
        print(f"{measured.case}, where torch's fastest way is {' or '.join(measured.ways)}")
        print_times(measured.placed)
        for name in list(at_median_placements(measured.placed))[1:]:
            goal = GOAL if name == PRODUCTS else None
            print_ratio_of(f"  time over {name}", measured.placed, [FUSED], [name], goal)


if __name__ == "__main__":
    main()
