"""Outputs whose order is free, which the golden's `canonical` puts into a fixed one.

It is run on both sides only to learn how each would be reordered. The actual outputs are then put
into the golden's order, so that masks, bounds and unrounded values still fit them.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from comm_ops.cases.formats import is_float, rounded, widened
from comm_ops.cases.golden import Arrays, call_with_context, optional_function
from comm_ops.checking.pairing import find_sources
from comm_ops.checking.reference import Reference
from comm_ops.declaration.functions import Function, mistake_in, parameter_names, unfilled
from comm_ops.declaration.parameters import as_returned_values
from comm_ops.errors import UsageError

# Under a mask. No real element is taken for it, and it sorts last if the mask is ignored.
HIDDEN = 2**62 + 2**40
# Up to this size, a case's first call tries canonical() even if it is not needed, to show mistakes.
TRIED_ELEMENTS = 2**20


def in_golden_order(
    reference: Reference, actual: Mapping[str, np.ndarray]
) -> Mapping[str, np.ndarray]:
    """Also gives each output that may be longer or partly filled the golden's number of rows."""
    specs = reference.resolved.tensors
    given = [output for output in reference.resolved.judged if output.name in actual]
    longer = [output.name for output in given if output.longer]
    actual = {**actual, **{name: actual[name][: specs[name].shape[0]] for name in longer}}
    actual |= {o.name: reference.take(o, actual[o.name]) for o in given if o.partly_filled}
    function = optional_function(reference.call.operator, "canonical")
    if function is None:
        return actual
    if reference.call.operator.separable:
        raise mistake_in(function, "needs whole outputs, so op.py cannot have separable")
    in_order = not any(reference.wrong(output, actual[output.name]).any() for output in given)
    small = sum(values.size for values in reference.expected.values()) <= TRIED_ELEMENTS
    if in_order and (reference.call.number or not small):
        return actual
    canonical = _Canonical(function, reference)
    golden_after = canonical.of(canonical.golden)
    if in_order:
        return actual
    targets = canonical.sources(canonical.golden, golden_after)
    canonical.require_unchanged(targets)
    # Where an output is missing, as when it is malformed, the golden's stands in for it.
    before = canonical.golden | canonical.shown(actual)
    try:
        after = canonical.of(before)
    except UsageError:
        return actual  # It copes with correct outputs, so these are wrong, as comparing will show.
    sources, ordered = canonical.sources(before, after), dict(actual)
    for output in given:
        name = output.name
        if after[name].shape != golden_after[name].shape:
            continue
        # An element that comes from nowhere is one that canonical() set, such as an unused one.
        values, moved = rounded(after[name], specs[name].dtype).ravel(), sources[name] >= 0
        values[moved] = actual[name].ravel()[sources[name][moved]]
        # What it cuts off is not compared.
        ordered[name], placed = np.array(reference.nearest(output), order="C"), targets[name] >= 0
        ordered[name].reshape(-1)[targets[name][placed]] = values[placed]
    return ordered


class _Canonical:
    def __init__(self, function: Function, reference: Reference) -> None:
        self._function, self._reference = function, reference
        resolved = reference.resolved
        outputs = resolved.operator.outputs
        returned = tuple(output for output in outputs if output.name in reference.returned)
        # It may take the opaque outputs though the golden leaves them out.
        takes_more = len(unfilled(function, len(returned))) > len(unfilled(function, len(outputs)))
        self._declared = outputs if takes_more else returned
        self.golden = self.shown({each.name: reference.nearest(each) for each in resolved.judged})

    def shown(self, outputs: Mapping[str, np.ndarray]) -> Arrays:
        """Both sides look alike: in float64 or int64, and with the golden's masks."""
        shown = {}
        for name, values in outputs.items():
            mask = self._reference.undefined.get(name)
            keeps_dtype = values.dtype == bool and mask is None
            wide = widened(values) if is_float(values.dtype.name) else values.astype(np.int64)
            shown[name] = values if keeps_dtype else wide
            if mask is not None:
                shown[name] = np.ma.masked_array(np.where(mask, HIDDEN, wide), mask)
        return shown

    def of(self, outputs: Arrays) -> Arrays:
        """The judged outputs as it returns them, with their masks dropped."""
        reference, function = self._reference, self._function
        wants_golden = "expected" in parameter_names(function)
        keywords = {"expected": tuple(self._packed(self.golden))} if wants_golden else {}
        call, rank = reference.call, reference.rank
        returned = call_with_context(function, call, rank, *self._packed(outputs), **keywords)
        with contextlib.suppress(ValueError, TypeError):
            pairs = zip(self._declared, as_returned_values(self._declared, returned), strict=True)
            flat = reference.resolved.unpacked({o.name: v for o, v in pairs if not o.opaque})
            if all(value is not None for value in flat.values()):
                return {name: np.asarray(flat[name]).astype(outputs[name].dtype) for name in flat}
        names = ", ".join(each.name for each in self._declared)
        raise mistake_in(function, f"must return {names}, as arrays")

    def sources(self, before: Arrays, after: Arrays) -> Arrays:
        """For each element of each output in `after`, its flat index before; -1 if it has none."""
        return {name: self._sources_of(name, before, after[name]) for name in after}

    def require_unchanged(self, sources: Arrays) -> None:
        for output in self._reference.resolved.judged:
            lost = np.ones(self.golden[output.name].shape, bool) & self._reference.defined(output)
            lost, kept = np.atleast_1d(lost).ravel(), sources[output.name]
            lost[kept[kept >= 0]] = False
            if lost.any() and (kept < 0).any():
                text = f"may only reorder or cut off, but it changes elements of {output.name}"
                raise mistake_in(self._function, text)

    def _sources_of(self, name: str, before: Arrays, after: np.ndarray) -> np.ndarray:
        """Positions in place of its values show the order exactly, unless it is the key itself."""
        values = np.asarray(before[name])
        positions = np.arange(values.size).reshape(values.shape).astype(np.result_type(values, int))
        if np.ma.isMaskedArray(before[name]):
            positions = np.ma.masked_array(positions, np.ma.getmaskarray(before[name]))
        with contextlib.suppress(UsageError, IndexError):
            found = self.of(before | {name: positions})[name].astype(np.int64).ravel()
            each_once = (found >= 0).all() and np.unique(found).size == found.size
            if each_once and np.array_equal(values.ravel()[found], after.ravel(), equal_nan=True):
                return found
        return find_sources(values, after)

    def _packed(self, arrays: Arrays) -> list[Any]:
        copies = {name: values.copy() for name, values in arrays.items()}
        values = self._reference.resolved.packed(self._declared, copies)
        pairs = zip(self._declared, values, strict=True)
        return [self._reference.returned.get(each.name) if v is None else v for each, v in pairs]
