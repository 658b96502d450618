import numpy as np


def golden(x, mask, *, rank, capacity, widen, factors):
    blocks = []
    for source, rows in enumerate(x):
        block = np.zeros((capacity, rows.shape[1]))
        block[: len(rows)] = rows * np.resize(factors, rows.shape[1])
        if mask is not None and mask[source] is not None:
            block[: len(rows)][mask[source] == 0] = 0
        blocks.append(block)
    return np.concatenate(blocks), None
