from collections.abc import Sequence

import numpy as np

from comm_ops.operators.grouped_reference import as_multiplied, joined, local_product, runs

ByRank = Sequence[np.ndarray]


def golden(
    gmm_x: ByRank,
    gmm_weight: ByRank,
    mm_x: ByRank | None,
    mm_weight: ByRank | None,
    *,
    rank: int,
    send_counts: Sequence[Sequence[int]],
    recv_counts: Sequence[Sequence[int]],
    trans_gmm_weight: bool,
    trans_mm_weight: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    """gmm_x is sorted by local expert, then target rank. The rows arrive by global expert."""
    ranks, products = len(gmm_x), []
    for rows, stored, counts in zip(gmm_x, gmm_weight, send_counts, strict=True):
        weights = as_multiplied(stored, trans_gmm_weight)
        by_expert = np.reshape(counts, (ranks, len(weights))).T.ravel()
        own = runs(rows, by_expert)[rank::ranks]
        products += [part @ weight for part, weight in zip(own, weights, strict=True)]
    return joined(products, weights.shape[2]), local_product(mm_x, mm_weight, rank, trans_mm_weight)
