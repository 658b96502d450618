"""The golden of one rank for one block of a call, on the call's inputs or on others."""

import functools

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_for_bounds
from comm_ops.cases.blocks import Block
from comm_ops.cases.by_rank import Supply, golden_inputs
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import integer_range, is_float, rounded
from comm_ops.cases.golden import Arrays, run_golden
from comm_ops.cases.inputs import input_block
from comm_ops.checking.poison import with_unwritten_rows
from comm_ops.declaration import Output


class Evaluation:
    def __init__(
        self,
        call: Call,
        block: Block,
        rank: int,
        supply: Supply | None = None,
        like: Arrays | None = None,
    ) -> None:
        """Partly filled outputs get as many rows as they have in `like`."""
        self.call, self.block, self.rank = call, block, rank
        self.resolved = call.on(rank)
        self.supply = supply or (lambda tensor, source: input_block(call, tensor, source, block))
        result = run_golden(call, golden_inputs(call, self.supply), rank, block.sizes, like)
        self.expected, self.undefined = result.values, result.undefined
        self.returned, self._integers = result.returned, result.integers
        for output in self.resolved.judged:
            if not is_float(self.dtype(output)) and output.name not in self._integers:
                self._note_no_integer(output)

    def dtype(self, output: Output) -> str:
        return self.resolved.tensors[output.name].dtype

    def is_exact(self, output: Output) -> bool:
        if output.moved:
            return True
        return not (
            is_float(self.dtype(output)) or output.has_tolerance or self.is_unrounded(output)
        )

    def is_unrounded(self, output: Output) -> bool:
        """Whether it is an integer output for which the golden gives fractions."""
        return output.name in self._unrounded

    def nearest(self, output: Output) -> np.ndarray:
        """The golden in the output's dtype. Rounding to an integer saturates, as on the chip."""
        values, dtype = self.expected[output.name], self.dtype(output)
        if output.name in self._integers and not is_float(dtype):
            values = self._integers[output.name]
        elif self.is_unrounded(output):
            values = np.clip(values, *integer_range(dtype))
        return rounded(values, dtype)

    def defined(self, output: Output) -> np.ndarray | bool:
        return ~self.undefined[output.name] if output.name in self.undefined else True

    def is_short(self, output: Output) -> bool:
        """Whether the golden gave only the first rows."""
        return self.expected[output.name].shape != output.rule.shape(self.block.sizes)

    def take(self, output: Output, values: np.ndarray) -> np.ndarray:
        """The part of an output that `expected` covers."""
        if output.partly_filled:
            return with_unwritten_rows(values, len(self.expected[output.name]))
        return self.block.take(output, values)

    def positions(self, output: Output) -> np.ndarray:
        """For each element of `expected`, its flat index in the whole output."""
        if not self.is_short(output):
            return self.block.positions(output)
        return np.arange(self.expected[output.name].size).reshape(self.expected[output.name].shape)

    def golden(self, supply: Supply) -> Arrays:
        inputs = golden_inputs(self.call, supply)
        return run_golden(self.call, inputs, self.rank, self.block.sizes, self.expected).values

    @functools.cached_property
    def _unrounded(self) -> set[str]:
        """On whole inputs even a quantiser's golden may be whole, so the probe counts too."""
        return {
            output.name
            for output in self.resolved.judged
            if not (is_float(self.dtype(output)) or self.dtype(output) == "bool" or output.moved)
            and (
                output.name in arithmetic_for_bounds(self.call).unrounded
                or (self.expected[output.name] != np.rint(self.expected[output.name])).any()
            )
        }

    def _note_no_integer(self, output: Output) -> None:
        """NaN has no integer, and above 2^53 the golden's float64 no longer tells which."""
        values = self.expected[output.name]
        unknown = np.isnan(values) | ((np.abs(values) > 2**53) & np.isfinite(values))
        if unknown.any() and not output.moved:
            self.undefined[output.name] = unknown | self.undefined.get(output.name, False)
            self.expected[output.name] = np.where(unknown, 0.0, values)
