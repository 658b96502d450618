import numpy as np


def golden(x, bias, *, rank, counts, factor):
    assert [len(rows) for rows in x] == list(counts)
    biases = [0 if bias is None or bias[each] is None else bias[each] for each in range(len(x))]
    return np.concatenate([x[each] * factor[each] + biases[each] for each in range(len(x))])
