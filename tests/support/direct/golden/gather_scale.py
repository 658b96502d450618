import numpy as np


def golden(x, *, rank):
    return np.concatenate(x) * (rank + 1)
