import numpy as np


def golden(*, rank, length):
    return rank + np.arange(length)
