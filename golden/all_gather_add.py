from collections.abc import Sequence

import numpy as np


def golden(
    a: Sequence[np.ndarray], b: Sequence[np.ndarray], *, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each rank's a is (M, N) and its b is (R*M, N). Returns c and gather_out, both (R*M, N)."""
    gather_out = np.concatenate(list(a))
    return gather_out + b[rank], gather_out
