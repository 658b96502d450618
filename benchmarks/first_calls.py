"""What all_gather_add's ordinary call costs at a new placement, while its passes are choosing."""

import dataclasses
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from benchmarks.gather_calls import OPERATOR
from benchmarks.sweeps import print_worst_ratio
from comm_ops.bench.pages import Pages
from comm_ops.bench.timing import Run
from comm_ops.control.group import Group
from comm_ops.declaration.shapes import Shape
from comm_ops.devices import passes
from comm_ops.pytorch import api

EARLY_BYTES = 128 << 20
"""The early calls write this much, which covers the first trials."""
LEAST_CALLS, MOST_CALLS = 4, 300
LINE_UP_CALLS = 50
REPEATS = 3
"""Each time is the least of so many, since noise only adds to it."""


@dataclasses.dataclass(frozen=True)
class FirstCalls:
    """By placement, times over that of a later call."""

    first: dict[str, float]
    early: dict[str, float]
    """The mean of the first `count` calls."""
    count: int

    def print(self) -> None:
        what = "  ordinary, at a new placement: the {} over a later one".format
        print_worst_ratio(what("first call"), self.first, None)
        print_worst_ratio(what(f"mean of the first {self.count} calls"), self.early, None)


def time_first_calls(shape: Shape, placements: Sequence[str], group: Group) -> FirstCalls:
    """The memory has been written before, so no page fault is counted."""
    call, pages = partial(api.function_of(OPERATOR), group=group.torch_group("gloo")), Pages()
    a, b = torch.ones(shape).half(), torch.ones(group.size * shape[0], *shape[1:]).half()
    line_up = partial(call, torch.ones(1, 1).half(), torch.ones(group.size, 1).half())
    count = min(max(EARLY_BYTES // (2 * b.nbytes), LEAST_CALLS), MOST_CALLS)

    def at(placement: str) -> Run:
        pages.move_to(placement)
        inputs = [pages.copy_of(i, each, ("input", i)) for i, each in enumerate((a, b))]
        output = partial(pages.tensor, shape=b.shape, dtype=b.dtype, kept_rows=0)
        out = output("c", place=("output", 0)), output("gather_out", place=("output", 1))
        return partial(call, *inputs, out=out)

    for _ in range(LEAST_CALLS):
        at(placements[-1])()
    found: dict[str, list[tuple[float, float, float]]] = {placement: [] for placement in placements}
    for placement in [*placements] * REPEATS:
        run = at(placement)
        passes.forget_choices()
        # A rank that has waited long is asleep, and waking it must not count.
        for _ in range(LINE_UP_CALLS):
            line_up()
        seconds = np.max(group.all_gather([_seconds(run) for _ in range(2 * count)]), axis=0)
        found[placement].append((seconds[0], seconds[:count].mean(), np.median(seconds[count:])))
    least = {placement: np.min(each, axis=0).tolist() for placement, each in found.items()}
    first = {placement: each[0] / each[2] for placement, each in least.items()}
    early = {placement: each[1] / each[2] for placement, each in least.items()}
    return FirstCalls(first, early, count)


def _seconds(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
