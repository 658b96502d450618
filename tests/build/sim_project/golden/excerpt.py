import numpy as np


def make_inputs(rng, sizes, *, rank, **attributes):
    return {"start": rng.integers(0, 5, 1), "backwards": rng.integers(0, 2, 1)}


def golden(x, start, scale, shifts, backwards, unused, *, rank, peeks):
    first, count = start[rank][0], len(x[rank]) // 5
    part = x[rank][first : first + count]
    ordered = part[::-1] if backwards[rank][0] else part
    return scale[rank][0] * ordered + np.resize(shifts[rank], count)
