import numpy as np


def make_inputs(rng, sizes, *, rank, keeping):
    share = {"most": 0.7, "all": 1, "none": 0}[keeping]
    return {
        "picks": rng.permutation(sizes["M"]),
        "keep": rng.random(sizes["M"]) < share,
        "weights": rng.uniform(0.25, 1, sizes["M"]),
    }


def golden(table, picks, keep, weights, *, rank):
    # Inference must never try other values of these.
    assert (picks[rank].dtype, keep[rank].dtype) == (np.int32, bool)
    assert sorted(picks[rank]) == list(range(len(table[rank])))
    assert ((weights[rank] >= 0.25) & (weights[rank] <= 1)).all()
    kept = picks[rank][keep[rank]]
    rows, numbers = np.ma.masked_all(table[rank].shape), np.ma.masked_all(len(table[rank]))
    rows[: len(kept)] = table[rank][kept] * weights[rank][kept, None]
    numbers[: len(kept)] = kept
    return rows, numbers, None


def canonical(rows, numbers, scratch):
    order = np.ma.argsort(numbers)
    return rows[order], numbers[order], scratch
