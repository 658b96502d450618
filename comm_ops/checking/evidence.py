"""One block of a wrong output, and the means to ask what would have produced it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.blocks import Block
from comm_ops.cases.by_rank import Supply
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import widened
from comm_ops.cases.inputs import input_block
from comm_ops.cases.made_inputs import made_names
from comm_ops.checking.reference import Reference
from comm_ops.declaration import Input, Output

# Fewer wrong elements than this could agree with an explanation by chance.
CONVINCING_COUNT = 12
CACHED_ELEMENTS = 2**22


@dataclass(frozen=True)
class Pattern:
    key: str
    text: str


class Evidence:
    def __init__(
        self,
        reference: Reference,
        output: Output,
        actual: np.ndarray,
        wrong: np.ndarray,
        sources: np.ndarray | None,
        other_calls: Sequence[tuple[str, Call]],
        tick: Callable[[], None],
    ) -> None:
        """`sources` gives each element's shard. `other_calls` are named, the likeliest first."""
        self.reference, self.output, self.call = reference, output, reference.call
        self.actual, self.wrong, self.sources = actual, wrong, sources
        self.other_calls = other_calls
        self.values = widened(actual)
        self.expected = reference.expected[output.name]
        self.variable = [
            each for each in self.call.inputs if each.name not in made_names(self.call)
        ]
        """The inputs that an explanation may alter: not those with preconditions."""
        self._inputs: dict[tuple[Call, str, int], np.ndarray] = {}
        self._cached = 0
        self._tick = tick

    @property
    def ranks_are_alike(self) -> bool:
        """Whether one rank's inputs could stand in for another's."""
        specs = [self.call.on(rank).tensors for rank in self.call.distinct_ranks]
        return all(
            each.get(t.name) == specs[0].get(t.name) for each in specs for t in self.variable
        )

    def input(self, tensor: Input, rank: int, call: Call | None = None) -> np.ndarray:
        key = (call or self.call, tensor.name, rank)
        if key in self._inputs:
            return self._inputs[key].copy()
        values = input_block(key[0], tensor, rank, self.reference.block)
        if self._cached + values.size <= CACHED_ELEMENTS:
            self._inputs[key] = values.copy()
            self._cached += values.size
        return values

    def suppose(
        self, supply: Supply | None = None, rank: int | None = None, whole: bool = True
    ) -> Reference:
        """What the golden gives for other inputs, or on another rank."""
        self._tick()
        rank = self.reference.rank if rank is None else rank
        block, made = self.reference.block, made_names(self.call)
        if self.call.differs_by_rank and not block.cuts:
            block = Block(self.call.on(rank).sizes, {})

        def altered(tensor: Input, source: int) -> np.ndarray:
            return (supply if supply and tensor.name not in made else self.input)(tensor, source)

        return Reference(self.call, block, rank, altered, whole, self.reference.expected)

    def scaling(self, factor: Callable[[Input, int], float]) -> Reference:
        """What it gives with each input multiplied by a whole factor. Zero removes a NaN too."""

        def supply(tensor: Input, rank: int) -> np.ndarray:
            values, times = self.input(tensor, rank), factor(tensor, rank)
            return values * times if times else np.zeros_like(values)

        return self.suppose(supply)

    def explained_by(self, supposed: Reference) -> bool:
        """Whether it gives every wrong element, and there are enough of them to be sure."""
        theirs = supposed.expected.get(self.output.name)
        if theirs is None or theirs.shape != self.expected.shape:
            return False
        # Zeros are what any explanation gives if it takes enough away.
        if not self.values.any() or not self._is_nearer(supposed):
            return False
        unexplained = supposed.wrong(self.output, self.actual)
        if ((unexplained | ~np.asarray(supposed.defined(self.output))) & self.wrong).any():
            return False
        telling = int(np.count_nonzero(self.values[self.wrong]))
        return not unexplained.any() or telling >= CONVINCING_COUNT

    def _is_nearer(self, supposed: Reference) -> bool:
        """A quick look that spares most explanations the cost of their bounds."""
        values = self.values[self.wrong]
        with np.errstate(invalid="ignore"):
            old = np.abs(values - self.expected[self.wrong])
            new = np.abs(values - supposed.expected[self.output.name][self.wrong])
        finite = np.isfinite(old) & np.isfinite(new)
        return not finite.any() or bool(new[finite].sum() <= old[finite].sum() / 4)
