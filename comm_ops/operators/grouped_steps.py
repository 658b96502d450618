"""What the benchmark's steps of the two grouped operators share."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from comm_ops.operators.torch_grouped import rows_by_expert, rows_by_peer
from comm_ops.operators.torch_product import product_into


def uneven_rows(send_counts: Sequence[int], recv_counts: Sequence[int], ranks: int) -> np.ndarray:
    return np.array([rows_by_peer(counts, ranks) for counts in (send_counts, recv_counts)])


def experts_products(
    out: Tensor, rows: Tensor, weights: Tensor, counts: Sequence[int], transposed: bool
) -> list[Callable[[], Tensor]]:
    """A call for each expert that has rows. They are sorted by expert."""
    lengths = rows_by_expert(counts, len(weights))
    operands = out.split(lengths), rows.split(lengths), weights.mT if transposed else weights
    return [product_into(*each, None) for each in zip(*operands, strict=True) if len(each[0])]
