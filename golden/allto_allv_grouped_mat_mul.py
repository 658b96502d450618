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
    permute_out_flag: bool,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """gmm_x is sorted by global expert. The rows arrive by local expert, then source rank."""
    weights = as_multiplied(gmm_weight[rank], trans_gmm_weight)
    local, depth, columns = weights.shape
    own = slice(rank * local, (rank + 1) * local)
    by_source = [runs(rows, counts)[own] for rows, counts in zip(gmm_x, send_counts, strict=True)]
    by_expert = [joined(parts, depth) for parts in zip(*by_source, strict=True)]
    products = [rows @ weight for rows, weight in zip(by_expert, weights, strict=True)]
    return (
        joined(products, columns),
        local_product(mm_x, mm_weight, rank, trans_mm_weight),
        joined(by_expert, depth) if permute_out_flag else None,
    )
