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
    gmm_y: Tensor,
    mm_y: Tensor | None,
    permute_out: Tensor | None,
    *,
    ranks: int,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    trans_gmm_weight: bool,
    **attributes: Any,
) -> Steps | None:
    if mm_x is not None:
        return None
    received = gmm_x.new_empty(len(gmm_y), gmm_x.shape[1])
    by_expert = torch.empty_like(received) if permute_out is None else permute_out
    order = expert_order(recv_counts, len(gmm_weight)).to(gmm_x.device)
    regroup = partial(torch.index_select, received, 0, order, out=by_expert)
    products = experts_products(gmm_y, by_expert, gmm_weight, recv_counts, trans_gmm_weight)
    return Steps(
        send=gmm_x,
        receive=received,
        rows=uneven_rows(send_counts, recv_counts, ranks),
        after=in_turn([regroup, *products]),
    )
