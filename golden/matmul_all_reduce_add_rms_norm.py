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


def carried_error(
    x1: ByRank,
    x2: ByRank,
    bias: ByRank | None,
    residual: ByRank,
    gamma: ByRank,
    *,
    rank: int,
    outputs: dict[str, np.ndarray],
    bounds: dict[str, np.ndarray],
    epsilon: float = 1e-6,
) -> dict[str, np.ndarray]:
    """How far norm_out can move when y is off by its bound. docs/precision.md derives it."""
    y, error = outputs["y"], bounds["y"]
    columns = max(y.shape[-1], 1)
    root = np.sqrt(np.square(y).sum(axis=-1, keepdims=True) / columns + epsilon)
    root_error = np.sqrt(np.square(error).sum(axis=-1, keepdims=True) / columns)
    root_error += columns * 2.0**-24 * root  # The squares may be added up in float32.
    least_root = np.maximum(root - root_error, np.sqrt(epsilon))
    return {"norm_out": np.abs(gamma[rank]) * (error + np.abs(y) * root_error / root) / least_root}
