"""Outputs whose order is free, which the golden's `canonical` puts into a fixed one.

It is run on both sides only to learn how each would be reordered. The actual outputs are then put
into the golden's order, so that masks, bounds and unrounded values still fit them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from comm_ops.cases.by_rank import as_golden_sees
from comm_ops.cases.formats import bits
from comm_ops.cases.golden import Arrays, call_with_context, optional_function
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration.functions import Function, mistake_in, parameter_names
from comm_ops.declaration.parameters import as_returned_values
from comm_ops.errors import UsageError


def in_golden_order(
    evaluation: Evaluation, actual: Mapping[str, np.ndarray]
) -> Mapping[str, np.ndarray]:
    """Also cuts off what an output that may be longer has beyond its rule."""
    specs, judged = evaluation.resolved.tensors, evaluation.resolved.judged
    longer = [each.name for each in judged if each.longer and each.name in actual]
    actual = {**actual, **{name: actual[name][: specs[name].shape[0]] for name in longer}}
    function = optional_function(evaluation.call.operator, "canonical")
    if function is None:
        return actual
    if evaluation.call.operator.separable:
        raise mistake_in(function, "needs whole outputs, so op.py cannot have separable")
    nearest = {output.name: evaluation.nearest(output) for output in judged}
    golden_before = _shown(evaluation, nearest)
    # Where an output is missing, as when it is malformed, the golden's stands in for it.
    actual_before = _shown(evaluation, {**nearest, **actual})
    golden_after = _reordered(function, evaluation, golden_before, golden_before)
    try:
        actual_after = _reordered(function, evaluation, actual_before, golden_before)
    except UsageError:
        return actual  # It copes with correct outputs, so these are wrong, as comparing will show.
    ordered = dict(actual)
    for name in nearest.keys() & actual.keys():
        if actual_after[name].shape == golden_after[name].shape:
            targets = _sources(np.asarray(golden_before[name]), golden_after[name])
            sources = _sources(np.asarray(actual_before[name]), actual_after[name])
            found = (targets >= 0) & (sources >= 0)
            ordered[name] = actual[name].copy()
            ordered[name].reshape(-1)[targets[found]] = actual[name].reshape(-1)[sources[found]]
    return ordered


def _shown(evaluation: Evaluation, outputs: Mapping[str, np.ndarray]) -> Arrays:
    """Both sides look alike: the same dtypes, the same masks, and zeros under them."""
    shown = {name: as_golden_sees(values) for name, values in outputs.items()}
    for name, mask in evaluation.undefined.items():
        shown[name][mask] = 0
        shown[name] = np.ma.masked_array(shown[name], mask)
    return shown


def _reordered(
    function: Function, evaluation: Evaluation, outputs: Arrays, golden: Arrays
) -> Arrays:
    resolved = evaluation.resolved
    declared = [each for each in resolved.operator.outputs if each.name in evaluation.returned]

    def packed(arrays: Arrays) -> list[Any]:
        copies = {name: values.copy() for name, values in arrays.items()}
        pairs = zip(declared, resolved.packed(declared, copies), strict=True)
        return [evaluation.returned[each.name] if v is None else v for each, v in pairs]

    keywords = (
        {"expected": tuple(packed(golden))} if "expected" in parameter_names(function) else {}
    )
    call, rank = evaluation.call, evaluation.rank
    returned = call_with_context(function, call, rank, *packed(outputs), **keywords)
    try:
        pairs = zip(declared, as_returned_values(declared, returned), strict=True)
        flat = resolved.unpacked({each.name: value for each, value in pairs if not each.opaque})
        return {name: np.asarray(value).astype(golden[name].dtype) for name, value in flat.items()}
    except (ValueError, TypeError):
        names = ", ".join(each.name for each in declared)
        raise mistake_in(function, f"must return {names}, as arrays") from None


def _sources(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each element of `after`, its flat index in `before`; -1 if it is not there."""
    if before.shape == after.shape and np.array_equal(bits(before), bits(after)):
        return np.arange(before.size)
    # Whole rows usually move, and a row tells which of several equal elements is meant.
    for axes in range(before.ndim - 1, 0, -1):
        if after.size and after.shape[-axes:] == before.shape[-axes:]:
            width = int(np.prod(before.shape[-axes:]))
            rows = _pairing(_rows(before, width), _rows(after, width))
            if (rows >= 0).all():
                return (rows[:, None] * width + np.arange(width)).ravel()
    return _pairing(bits(before).ravel(), bits(after).ravel())


def _rows(values: np.ndarray, width: int) -> np.ndarray:
    return (
        np.ascontiguousarray(values).reshape(-1, width).view(f"V{width * values.itemsize}").ravel()
    )


def _pairing(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Equal items are paired in the order in which they stand."""
    if not before.size:
        return np.full(after.size, -1)
    old, new = np.argsort(before, kind="stable"), np.argsort(after, kind="stable")
    earlier_equals = np.arange(new.size) - np.searchsorted(after[new], after[new])
    places = np.searchsorted(before[old], after[new]) + earlier_equals
    candidates = old[np.minimum(places, old.size - 1)]
    paired = np.empty(new.size, np.int64)
    paired[new] = np.where((places < old.size) & (before[candidates] == after[new]), candidates, -1)
    return paired
