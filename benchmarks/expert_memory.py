"""A rank's memory beyond its tensors, for MoE dispatch plus combine and the grouped operators.

Each runs in a job of its own, from the smallest case up, since the runtime keeps what it has
grown. Shared pages count on every rank that touches them, and so do rows of an output that are
written though no token fills them.
"""

import ctypes
import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.expert_calls import EXPERTS, HIDDEN, TOP_K, Pair
from benchmarks.product_calls import SEND_FIRST, SEND_LAST, Grouped
from benchmarks.sweeps import RANKS, report, reported
from comm_ops.bench.pages import Pages
from comm_ops.bench.timing import Run, in_turn
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.options import RunOptions

PAIR = "dispatch plus combine"
LARGE_BATCH = 4096
NARROW = 128
"""The other side of the grouped operators' weights. It keeps their products short."""
MIB = 2**20
AMOUNTS = ("private", "shared", "peak")
# The runtime alternates between two halves of a window.
CALLS = 3


@dataclasses.dataclass(frozen=True)
class Measured:
    tokens: int
    global_bs: int
    private: int
    shared: int
    peak: int
    """These are bytes beyond the tensors, on the rank that has most."""


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    torch.set_num_threads(1)
    name, sizes = options.extra["name"], options.extra["tokens"]
    with progress.unhurried("building"):
        _calls(name, group, 1, 0)()
    found, kept = [], np.zeros(2, np.int64)
    # No tensor is freed, or it could count against what a later call allocates.
    runs = []
    for tokens, global_bs in _cases(name, sizes):
        with progress.unhurried(f"{tokens} tokens"):
            runs.append(_calls(name, group, tokens, global_bs))
            before = _resident()
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            for _ in range(CALLS):
                runs[-1]()
        peak = _status("VmHWM") - before.sum() + kept.sum()
        kept += _resident() - before
        by_rank = group.all_gather([*kept.tolist(), int(peak)])
        found.append(Measured(tokens, global_bs, *np.max(by_rank, axis=0).tolist()))
    report(found, options, group)


def _cases(name: str, sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    for tokens in sorted({*sizes, *(10 * each for each in sizes)}):
        yield tokens, 0
        if name == PAIR and tokens == min(sizes):
            yield tokens, RANKS * max(LARGE_BATCH, tokens)


def _calls(name: str, group: Group, tokens: int, global_bs: int) -> Run:
    """All that the calls are meant to write is resident already."""
    if name != PAIR:
        k, n = (HIDDEN, NARROW) if name == SEND_FIRST else (NARROW, HIDDEN)
        shape = (tokens * TOP_K, k, n, EXPERTS // RANKS)
        return Grouped(name, group, shape, "uniform", Pages()).fused()
    pair = Pair(group, tokens, "uniform", Pages(), global_bs)
    for tensor in (pair.expand_x[: pair.arriving], *pair.dispatched[1:], pair.x_out):
        tensor.zero_()
    return in_turn(pair.fused())


def _resident() -> np.ndarray:
    # Freed memory that malloc still holds would hide what the calls allocate.
    ctypes.CDLL(None).malloc_trim(0)
    return np.array([_status("RssAnon"), _status("VmRSS") - _status("RssAnon")])


def _status(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def print_memory(python: str, sizes: Sequence[int]) -> None:
    for name in (PAIR, SEND_FIRST, SEND_LAST):
        asked = {"name": name, "tokens": sizes}
        found = reported(Measured, python, "benchmarks.expert_memory:task", asked)
        print(f"{name}: MiB beyond the tensors, since a call with one token")
        columns = ("tokens", "global_bs", "rows sent", *AMOUNTS, "peak/sent")
        print(*(f"{each:>10}" for each in columns))
        for each in found:
            amounts = (_sent(each), *(getattr(each, amount) for amount in AMOUNTS))
            counts = f"{each.tokens:10} {each.global_bs:10}"
            ratio = f"{each.peak / _sent(each):9.2f}x"
            print(counts, *(f"{amount / MIB:10.1f}" for amount in amounts), ratio)


def _sent(measured: Measured) -> int:
    return measured.tokens * TOP_K * HIDDEN * 2
