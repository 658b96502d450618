from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.bench.timing import in_turn
from comm_ops.operators.grouped_steps import experts_products, uneven_rows
from comm_ops.operators.torch_grouped import expert_order


def steps(
    gmm_x: Tensor,
    gmm_weight: Tensor,
    mm_x: Tensor | None,
    mm_weight: Tensor | None,
    y: Tensor,
    mm_y: Tensor | None,
    *,
    ranks: int,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    trans_gmm_weight: bool,
    **attributes: Any,
) -> Steps | None:
    if mm_x is not None:
        return None
    by_expert, by_peer = gmm_x.new_empty(2, len(gmm_x), y.shape[1])
    order = expert_order(send_counts, len(gmm_weight)).argsort().to(gmm_x.device)
    products = experts_products(by_expert, gmm_x, gmm_weight, send_counts, trans_gmm_weight)
    regroup = partial(torch.index_select, by_expert, 0, order, out=by_peer)
    return Steps(
        before=in_turn([*products, regroup]),
        send=by_peer,
        receive=y,
        rows=uneven_rows(send_counts, recv_counts, ranks),
    )
