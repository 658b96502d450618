import numpy as np


def golden(x, *, rank, mode, sizes):
    # The ranks of a second group are neighbours.
    parts = sizes["Parts"]
    return np.stack([sum(x[part::parts]) for part in range(parts)])
