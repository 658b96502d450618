import functools
from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(x1: ByRank, x2: ByRank, bias: ByRank | None, *, rank: int) -> np.ndarray:
    """x1 is (..., K), x2 (K, N), bias (N), counted once per rank. Returns (..., N)."""
    products = (
        x1[source] @ x2[source] + (0 if bias is None else bias[source]) for source in range(len(x1))
    )
    return functools.reduce(np.add, products)
