import numpy as np


def golden(x, *, rank, groups):
    gathered = np.concatenate([x[each] for each in groups["EP"]])
    return gathered, sum(x[each] for each in groups["TP"] or [rank])
