from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(x1: ByRank, x2: ByRank, bias: ByRank | None, *, rank: int) -> np.ndarray:
    """x1 is (M, K), x2 (K, N), bias (N). Returns (R*M, N/R): a block from each rank in turn."""
    ranks = len(x1)

    def mine(array: np.ndarray) -> np.ndarray:
        return np.split(array, ranks, axis=-1)[rank]

    return np.concatenate(
        [
            x1[source] @ mine(x2[source]) + (0 if bias is None else mine(bias[source]))
            for source in range(ranks)
        ]
    )
