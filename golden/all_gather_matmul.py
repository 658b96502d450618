from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(
    x1: ByRank, x2: ByRank, bias: ByRank | None, *, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """x1 is (M, K), x2 (K, N), bias (N). Returns output (R*M, N) and gather_out (R*M, K)."""
    gather_out = np.concatenate(list(x1))
    return gather_out @ x2[rank] + (0 if bias is None else bias[rank]), gather_out
