"""Which elements of an output no correct kernel could give."""

import functools

import numpy as np

from comm_ops.cases.blocks import Block
from comm_ops.cases.by_rank import Supply
from comm_ops.cases.calls import Call
from comm_ops.cases.case import INTEGER_KINDS
from comm_ops.cases.formats import bits, integer_range, is_float, widened
from comm_ops.cases.golden import Arrays
from comm_ops.cases.inputs import has_whole_inputs
from comm_ops.checking import poison
from comm_ops.checking.bounds import Allowance, allowances, is_estimated, least_bound
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration import Output

# An element that cancelled errs about as much as the largest of so many others may.
ENOUGH_TO_COMPARE = 256
NEAR_IN_BOUNDS = 4


class Reference(Evaluation):
    def __init__(
        self,
        call: Call,
        block: Block,
        rank: int,
        supply: Supply | None = None,
        whole: bool = True,
        like: Arrays | None = None,
    ) -> None:
        """`supply` replaces the call's inputs; `whole` is false if it gives them fractions."""
        super().__init__(call, block, rank, supply, like)
        self._whole, self._thorough = whole, False

    def allowance(self, output: Output) -> Allowance:
        return self._allowances[output.name]

    def wrong(self, output: Output, actual: np.ndarray) -> np.ndarray:
        expected, nearest = self.expected[output.name], self.nearest(output)
        differs = np.asarray((bits(actual) != bits(nearest)) & self.defined(output))
        # Only a copy is sure to keep a NaN's payload; abs, say, may take it through float32.
        if not differs.any() or (output.moved and self.call.operator.communicates):
            return differs
        if self._are_all_near(output, actual[differs], nearest[differs], expected[differs]):
            return np.zeros_like(differs)
        values = widened(actual)
        differs &= ~same_special(actual, values, widened(nearest))
        if not is_float(self.dtype(output)):
            return differs & ~self._other_integers(output, values, widened(nearest))
        if self.is_exact(output):
            return differs
        allowance = self.allowance(output)
        with np.errstate(invalid="ignore"):
            close = np.abs(values - expected) <= allowance.bound
        close &= np.isfinite(widened(nearest)) | allowance.unsettled
        excused = _without_poison(allowance.unsettled & ~np.isfinite(values), actual)
        return differs & ~(close | excused)

    def wrong_beyond_doubt(self, output: Output, actual: np.ndarray) -> np.ndarray:
        """Small errors fail a function only after the costly search for cancellation."""
        wrong = self.wrong(output, actual)
        if not wrong.any() or self._thorough or not self._may_have_cancelled(output, actual, wrong):
            return wrong
        self._thorough = True
        vars(self).pop("_allowances")
        return self.wrong(output, actual)

    def _may_have_cancelled(self, output: Output, actual: np.ndarray, wrong: np.ndarray) -> bool:
        if self.is_exact(output) or not is_estimated(self, output):
            return False
        bound = self.allowance(output).bound
        with np.errstate(invalid="ignore"):
            errors = np.abs(widened(actual[wrong]) - self.expected[output.name][wrong])
        if wrong.size < ENOUGH_TO_COMPARE:
            return bool(np.isfinite(errors).any())
        few = 4 * errors.size < wrong.size
        return few and bool((errors <= NEAR_IN_BOUNDS * np.max(bound)).any())

    def _are_all_near(
        self, output: Output, actual: np.ndarray, nearest: np.ndarray, expected: np.ndarray
    ) -> bool:
        """A quick look at the elements that differ, which spares most calls the full bounds."""
        with np.errstate(all="ignore"):
            bound = None if self.is_exact(output) else least_bound(self, output, expected)
            if bound is None or not np.isfinite(widened(nearest)).all():
                return False
            return bool((np.abs(widened(actual) - expected) <= bound).all())

    def _other_integers(
        self, output: Output, values: np.ndarray, nearest: np.ndarray
    ) -> np.ndarray:
        """Where an integer is correct though it is not the nearest."""
        expected, ends = self.expected[output.name], integer_range(self.dtype(output))
        if not self.is_exact(output):
            centre = nearest if output.has_tolerance else expected
            bound = self.allowance(output).bound
            # Far beyond the range, no error is large enough to undo the saturation.
            low, high = np.clip(centre - bound, *ends), np.clip(centre + bound, *ends)
            return (low <= values) & (values <= high)
        held = np.clip(expected, *ends)
        # These inputs overflow on purpose, and a golden that does not clip leaves the outcome open.
        saturated = (values == held) & (held != expected)
        return saturated & (self.call.data in INTEGER_KINDS and not output.moved)

    @functools.cached_property
    def _allowances(self) -> dict[str, Allowance]:
        """Made only on demand: most outputs of one rounding equal the rounded golden."""
        return allowances(self, self._whole and has_whole_inputs(self.call), self._thorough)


def same_special(actual: np.ndarray, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where both are NaN, or the same infinity. Poison is a NaN too, but never the right one."""
    both_nan = _without_poison(np.isnan(values) & np.isnan(expected), actual)
    return both_nan | (np.isinf(expected) & (values == expected))


def _without_poison(chosen: np.ndarray, actual: np.ndarray) -> np.ndarray:
    # An 8-bit float has no room for a payload that would tell poison from the right NaN.
    for pattern in poison.ALL if actual.itemsize > 1 and chosen.any() else ():
        chosen = chosen & ~poison.holds_poison(actual, pattern)
    return chosen
