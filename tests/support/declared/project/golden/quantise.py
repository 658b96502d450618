import numpy as np


def golden(x, *, rank, largest):
    scale = np.abs(x[rank]).max(axis=1, initial=0) / largest
    y = x[rank] / scale[:, None]
    return np.ma.masked_invalid(y), np.ma.masked_invalid(scale)
