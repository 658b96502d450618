import functools
from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(x1: ByRank, x2: ByRank, bias: ByRank | None, *, rank: int) -> np.ndarray:
    """x1 is (M, K), x2 (K, N), bias (N), counted once per rank. Returns (M/R, N)."""
    ranks = len(x1)
    products = (
        np.split(x1[source], ranks)[rank] @ x2[source] + (0 if bias is None else bias[source])
        for source in range(ranks)
    )
    return functools.reduce(np.add, products)
