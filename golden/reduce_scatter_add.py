from collections.abc import Sequence

import numpy as np


def golden(a: Sequence[np.ndarray], b: Sequence[np.ndarray], *, rank: int) -> np.ndarray:
    """Each rank's a is (M, N) and its b is (M/R, N). Returns this rank's c, (M/R, N)."""
    return np.split(sum(a), len(a))[rank] + b[rank]
