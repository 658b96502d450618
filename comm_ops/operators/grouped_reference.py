"""The formulas that the goldens of the two grouped operators share. It needs only numpy."""

from collections.abc import Sequence

import numpy as np


def runs(rows: np.ndarray, counts: Sequence[int] | np.ndarray) -> list[np.ndarray]:
    """The rows, cut into runs of these lengths."""
    return np.split(rows, np.cumsum(counts, dtype=int))[:-1]


def joined(parts: Sequence[np.ndarray], columns: int) -> np.ndarray:
    return np.concatenate([np.empty((0, columns)), *parts])


def as_multiplied(weight: np.ndarray, transposed: bool) -> np.ndarray:
    return weight.swapaxes(-1, -2) if transposed else weight


def local_product(
    mm_x: Sequence[np.ndarray | None] | None,
    mm_weight: Sequence[np.ndarray | None] | None,
    rank: int,
    transposed: bool,
) -> np.ndarray | None:
    rows, weight = (each[rank] if each else None for each in (mm_x, mm_weight))
    return None if rows is None or weight is None else rows @ as_multiplied(weight, transposed)
