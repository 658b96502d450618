"""Arrays that hold only the first rows of a partly filled output."""

from typing import Any

import numpy as np


def with_rows(values: np.ndarray, rows: int, filler: Any = 0) -> np.ndarray:
    """`values` cut to so many rows, or with rows of `filler` added."""
    if len(values) >= rows:
        return values[:rows]
    longer = np.empty((rows, *values.shape[1:]), values.dtype)
    longer[: len(values)], longer[len(values) :] = values, filler
    return longer
