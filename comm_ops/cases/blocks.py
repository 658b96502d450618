"""Cutting a call into blocks, each a small call of its own, so that no golden is held whole."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.shapes import RANKS, Sizes

# Checking holds about a dozen float64 arrays of a block. Against 2-byte tensors, this share of
# the elements keeps them under a third of the case.
SHARE_OF_CASE = 64
LEAST_ELEMENTS = 2**19
MOST_ELEMENTS = 2**24


@dataclass(frozen=True)
class Cut:
    """Units `start` to `stop` of a size that has `units` of them.

    An axis such as `R*M` is R runs of M, and the cut takes the same part of each run.
    """

    start: int
    stop: int
    units: int


@dataclass(frozen=True)
class Block:
    whole: Sizes
    cuts: dict[str, Cut]
    _positions: dict[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @functools.cached_property
    def sizes(self) -> Sizes:
        """Those of the small call."""
        values = dict(self.whole.values)
        for symbol, cut in self.cuts.items():
            values[symbol] = values[symbol] // cut.units * (cut.stop - cut.start)
        axes = {size: lengths for size, lengths in self.whole.axes.items() if size not in self.cuts}
        return Sizes(values, axes)

    def repeats(self, tensor: Tensor) -> bool:
        """Whether an earlier block already covered the same elements of `tensor`."""
        used = {symbol for dim in tensor.rule.dims for symbol in dim.symbols}
        return any(cut.start for symbol, cut in self.cuts.items() if symbol not in used)

    def take(self, tensor: Tensor, array: np.ndarray) -> np.ndarray:
        """This block's part of the whole tensor."""
        runs = self._runs(tensor)
        folded = array.reshape([length for count, cut in runs for length in (count, cut.units)])
        parts = [part for _, cut in runs for part in (slice(None), slice(cut.start, cut.stop))]
        return folded[(*parts, ...)].reshape(tensor.rule.shape(self.sizes))

    def positions(self, tensor: Tensor) -> np.ndarray:
        """For each element of this block, its flat index in the whole tensor."""
        # Kept, since the golden asks once for each rank.
        if tensor.name not in self._positions:
            self._positions[tensor.name] = self._find_positions(tensor)
        return self._positions[tensor.name]

    def _find_positions(self, tensor: Tensor) -> np.ndarray:
        total = math.prod(tensor.rule.shape(self.whole))
        kind: Any = np.uint32 if total < 2**32 else np.uint64
        positions: np.ndarray = np.zeros((), kind)
        for count, cut in self._runs(tensor) if total else []:
            starts = np.arange(count, dtype=kind)[:, None] * kind(cut.units)
            along = (starts + np.arange(cut.start, cut.stop, dtype=kind)).ravel()
            positions = positions[..., None] * kind(count * cut.units) + along
        shape = tensor.rule.shape(self.sizes)
        return positions.reshape(shape) if total else np.zeros(shape, kind)

    def _runs(self, tensor: Tensor) -> list[tuple[int, Cut]]:
        runs = []
        for dim in tensor.rule.dims:
            length = dim.evaluate(self.whole)
            cut = next((self.cuts[each] for each in dim.symbols if each in self.cuts), None)
            runs.append((length // cut.units, cut) if cut else (1, Cut(0, length, length)))
        return runs


def blocks_of(operator: Operator, sizes: Sizes, budget: int | None = None) -> Iterator[Block]:
    """Blocks that cover every output. Each has about `budget` elements, if the operator allows."""
    if not operator.separable:
        return iter([Block(sizes, {})])
    units = {
        symbol: sizes[symbol] // _unit(operator, symbol, sizes) for symbol in operator.separable
    }
    steps = dict(units)

    def block(starts: tuple[int, ...], steps: dict[str, int]) -> Block:
        cuts = {
            symbol: Cut(start, min(start + step, units[symbol]), units[symbol])
            for start, (symbol, step) in zip(starts, steps.items(), strict=True)
            if step < units[symbol]
        }
        return Block(sizes, cuts)

    def size(steps: dict[str, int]) -> int:
        return element_count(operator, block((0,) * len(steps), steps).sizes)

    budget = budget or min(max(LEAST_ELEMENTS, size(steps) // SHARE_OF_CASE), MOST_ELEMENTS)
    while size(steps) > budget:
        halved = [{**steps, symbol: (step + 1) // 2} for symbol, step in steps.items()]
        best = min(halved, key=size, default=steps)
        if size(best) > 0.9 * size(steps):
            break
        steps = best
    ranges = (range(0, max(units[symbol], 1), max(step, 1)) for symbol, step in steps.items())
    return (block(starts, steps) for starts in itertools.product(*ranges))


def element_count(operator: Operator, sizes: Sizes) -> int:
    return sum(math.prod(tensor.rule.shape(sizes)) for tensor in operator.tensors)


def _unit(operator: Operator, symbol: str, sizes: Sizes) -> int:
    """The least piece of a size that still divides as the rules demand."""
    dims = [dim for tensor in operator.tensors for dim in tensor.rule.dims if symbol in dim.times]
    divisors = (
        math.prod(sizes[RANKS] if factor == RANKS else int(factor) for factor in dim.over)
        for dim in dims
    )
    return math.lcm(*divisors)
