import numpy as np


def golden(x, *, rank, fills, extra, dtypes):
    is_positive = ~np.signbit(x[rank]) & (x[rank] != 0)
    kept = np.ma.masked_all(len(is_positive))
    kept[: is_positive.sum()] = x[rank][is_positive]
    return kept, np.where(is_positive, x[rank], -2.5 if dtypes["x"] == "float32" else -7)
