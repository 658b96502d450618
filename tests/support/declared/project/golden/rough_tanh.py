import numpy as np


def golden(x, *, rank):
    return np.tanh(x[rank])
