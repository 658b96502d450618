import numpy as np


def golden(x, *, rank, fault, layout):
    return np.concatenate(list(x))
