from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(
    x1: ByRank, x2: ByRank, bias: ByRank | None, *, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """x1 is (M, K), x2 (R*K, N), bias (N). Returns output (M/R, N) and alltoall_out (M/R, R*K)."""
    alltoall_out = np.concatenate([np.split(rows, len(x1))[rank] for rows in x1], axis=1)
    return alltoall_out @ x2[rank] + (0 if bias is None else bias[rank]), alltoall_out
