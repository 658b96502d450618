"""What one rank should get for one block of a call, and how far from it a correct kernel may be.

docs/precision.md derives the bound.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_of, rounding_count, term_count
from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import bits, float_format, is_float, rounded, widened
from comm_ops.cases.golden import Arrays, Inputs, carried_errors, run_golden
from comm_ops.cases.inputs import has_whole_inputs, input_block
from comm_ops.checking import poison
from comm_ops.declaration import Input, Output
from comm_ops.declaration.dtypes import canonical_dtype

Supply = Callable[[Input, int], np.ndarray]
"""Gives one rank's block of an input."""

ACCUMULATOR = float_format("float32")
# Functions such as exp and rsqrt are approximations, several steps long.
FUNCTION_ROUNDINGS = 3
FUNCTION_TERMS = 32


@dataclass(frozen=True)
class Allowance:
    magnitude: np.ndarray
    """The sum of the terms' magnitudes, which every partial sum stays under."""
    bound: np.ndarray
    unsettled: np.ndarray
    """Where rounding may decide between a number, either infinity and NaN."""


class Reference:
    def __init__(
        self, call: Call, block: Block, rank: int, supply: Supply | None = None, whole: bool = True
    ) -> None:
        """`supply` replaces the call's inputs; `whole` is false if it gives them fractions."""
        self.call, self.block, self.rank = call, block, rank
        self._supply = supply or (lambda tensor, source: input_block(call, tensor, source, block))
        self._whole = whole
        self.expected = self._golden(self._supply)

    def dtype(self, output: Output) -> str:
        return canonical_dtype(output.dtype or self.call.case.dtype)

    def is_exact(self, output: Output) -> bool:
        return output.moved or not is_float(self.dtype(output))

    def allowance(self, output: Output) -> Allowance:
        return self._allowances[output.name]

    def wrong(self, output: Output, actual: np.ndarray) -> np.ndarray:
        """The elements of `actual` that no correct kernel could give."""
        expected = self.expected[output.name]
        nearest = rounded(expected, self.dtype(output))
        differs = np.asarray(bits(actual) != bits(nearest))
        # Only a copy is sure to keep a NaN's payload; abs, say, may take it through float32.
        if not differs.any() or (output.moved and self.call.operator.communicates):
            return differs
        values = widened(actual)
        differs &= ~same_special(actual, values, widened(nearest))
        if self.is_exact(output):
            return differs
        allowance = self.allowance(output)
        with np.errstate(invalid="ignore"):
            close = np.abs(values - expected) <= allowance.bound
        close &= np.isfinite(widened(nearest)) | allowance.unsettled
        excused = allowance.unsettled & ~np.isfinite(values)
        excused &= ~poison.holds_poison(actual, poison.OUTPUT)
        return differs & ~(close | excused)

    def _inputs(self, supply: Supply) -> Inputs:
        ranks, given = len(self.call.members), self.call.inputs
        return {
            tensor.name: _ByRank(functools.partial(supply, tensor), ranks)
            if tensor in given
            else None
            for tensor in self.call.operator.inputs
        }

    def _golden(self, supply: Supply) -> Arrays:
        call = self.call
        inputs = self._inputs(supply)
        return run_golden(call.operator, inputs, self.rank, call.attributes, self.block.sizes)

    @functools.cached_property
    def _allowances(self) -> dict[str, Allowance]:
        call = self.call
        arithmetic = arithmetic_of(call.operator, len(call.members))

        def magnitudes(tensor: Input, source: int) -> np.ndarray:
            values = _finite(np.abs(self._supply(tensor, source)))
            return values if arithmetic.signs[tensor.name] > 0 else -values

        sums = self._golden(magnitudes)
        outputs = [output for output in call.operator.outputs if not self.is_exact(output)]
        with np.errstate(all="ignore"):
            found = {each.name: self._own_allowance(each, sums[each.name]) for each in outputs}
            bounds = {name: np.zeros_like(values) for name, values in self.expected.items()}
            bounds.update({name: allowance.bound for name, allowance in found.items()})
            inputs = self._inputs(self._supply)
            carried = carried_errors(
                call.operator, inputs, self.rank, call.attributes, self.expected, bounds
            )
            for output in (each for each in outputs if each.name in carried):
                found[output.name] = self._derived_allowance(output, carried[output.name])
        return found

    def _own_allowance(self, output: Output, sums: np.ndarray) -> Allowance:
        call = self.call
        arithmetic = arithmetic_of(call.operator, len(call.members))
        expected = self.expected[output.name]
        terms = term_count(output, call.sizes)
        roundings = rounding_count(output, call.sizes, len(call.inputs))
        sums = _finite(np.abs(sums))
        polynomial = output.name in arithmetic.polynomial
        if not polynomial:
            # Of a function such as exp, the value at |x| says nothing of the value at x.
            sums = sums if terms > 2 else np.minimum(sums, 1)
            roundings, terms = roundings + FUNCTION_ROUNDINGS, terms + FUNCTION_TERMS
        magnitude = np.maximum(sums, _finite(np.abs(expected)))
        # Matrix units flush what is subnormal in float32, in factors and in sums.
        flushed = (
            2 * terms * ACCUMULATOR.smallest_normal if terms > 2 or arithmetic.degree > 1 else 0
        )
        allowance = self._allowance(output, magnitude, roundings, terms, flushed)
        if polynomial and self._whole and has_whole_inputs(call):
            limit = float_format(self.dtype(output)).exact_limit
            summable = (magnitude <= limit) & (expected == np.rint(expected))
            return Allowance(magnitude, np.where(summable, 0, allowance.bound), allowance.unsettled)
        return allowance

    def _derived_allowance(self, output: Output, carried: np.ndarray) -> Allowance:
        # An infinite factor times a value that rounding may take to zero, or past it.
        unbounded = np.isinf(carried)
        carried = _finite(carried)
        magnitude = _finite(np.abs(self.expected[output.name])) + carried
        roundings = output.roundings + FUNCTION_ROUNDINGS
        inherited = carried + ACCUMULATOR.smallest_normal
        own = self._allowance(output, magnitude, roundings, FUNCTION_TERMS, inherited)
        return Allowance(magnitude, own.bound, own.unsettled | unbounded)

    def _allowance(
        self, output: Output, magnitude: np.ndarray, roundings: int, terms: int, extra: Any
    ) -> Allowance:
        form = float_format(self.dtype(output))
        expected = self.expected[output.name]
        growth = (1 + form.roundoff) ** (roundings - 1) * (1 + ACCUMULATOR.roundoff) ** (terms + 2)
        before_last = (growth - 1) * magnitude + (roundings - 1) * form.smallest_subnormal + extra
        bound = before_last + form.ulp(_finite(np.abs(expected)) + before_last) / 2
        unsettled = (roundings > 1) & np.isfinite(expected) & (growth * magnitude > form.largest)
        return Allowance(magnitude, bound, unsettled)


def same_special(actual: np.ndarray, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where both are NaN, or the same infinity. Poison is a NaN too, but never the right one."""
    both_nan = np.isnan(values) & np.isnan(expected) & ~poison.holds_poison(actual, poison.OUTPUT)
    return both_nan | (np.isinf(expected) & (values == expected))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0.0)


class _ByRank(Sequence[np.ndarray]):
    """Makes a rank's array when it is asked for, so that memory does not grow with the ranks."""

    def __init__(self, make: Callable[[int], np.ndarray], ranks: int) -> None:
        self._make, self._ranks = make, range(ranks)

    def __len__(self) -> int:
        return len(self._ranks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._make(rank) for rank in self._ranks[index]]
        return self._make(self._ranks[index])
