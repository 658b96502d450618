from collections.abc import Sequence

import numpy as np


def golden(a: Sequence[np.ndarray], b: Sequence[np.ndarray], *, rank: int) -> np.ndarray:
    """Takes every rank's a and b, (M, N) in float64, and returns c, which all ranks share."""
    return np.add(sum(a), sum(b))
