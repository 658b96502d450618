from collections.abc import Sequence

import numpy as np

ByRank = Sequence[np.ndarray]


def golden(
    x1: ByRank,
    x2: ByRank,
    bias: ByRank | None,
    residual: ByRank,
    gamma: ByRank,
    *,
    rank: int,
    epsilon: float = 1e-6,
) -> tuple[np.ndarray, np.ndarray]:
    """x1 is (B, S, K) or (B*S, K); residual and both outputs are (B, S, N); gamma is (N)."""
    y = residual[rank]
    for source in range(len(x1)):
        y = y + (x1[source] @ x2[source] + (0 if bias is None else bias[source])).reshape(y.shape)
    mean_square = np.square(y).sum(axis=-1, keepdims=True) / max(y.shape[-1], 1)
    return y, y / np.sqrt(mean_square + epsilon) * gamma[rank]
