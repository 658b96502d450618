"""Telling how an array was reordered, from its values alone."""

import numpy as np

from comm_ops.cases.formats import bits


def find_sources(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each element of `after`, its flat index in `before`; -1 if it is not there."""
    if before.dtype.kind == "f":
        # Sorting may change a NaN's payload, or the sign of a zero.
        before, after = (np.where(np.isnan(each), np.nan, each + 0.0) for each in (before, after))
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
