from typing import Any

import numpy as np
import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.sorted_rows import HandOver, is_plain


def steps(
    x: Tensor,
    expert_ids: Tensor,
    scales: Tensor | None,
    x_active_mask: Tensor | None,
    expert_scales: Tensor | None,
    expand_x: Tensor,
    dynamic_scales: Tensor,
    assist_info_for_combine: Tensor,
    expert_token_nums: Tensor,
    ep_recv_counts: Tensor,
    *unused: Tensor,
    ranks: int,
    rank: int,
    moe_expert_num: int,
    shared_expert_rank_num: int,
    quant_mode: int,
    expert_token_nums_type: int,
    **attributes: Any,
) -> list[Steps] | None:
    """Indices are worked out in numpy, whose calls cost a fraction of torch's."""
    if not is_plain(x, x_active_mask, shared_expert_rank_num, quant_mode):
        return None
    local, top_k, choices = moe_expert_num // ranks, expert_ids.shape[1], expert_ids.numel()
    ids, token_nums = expert_ids.numpy().reshape(-1), expert_token_nums.numpy()
    totals = ep_recv_counts.numpy()[:moe_expert_num]
    handed = HandOver.inside(assist_info_for_combine, ranks, choices)
    buffer = x.new_empty(choices + len(expand_x), x.shape[1])
    sorted_rows, counting = buffer[:choices], np.arange(len(buffer), dtype=np.int32)
    sent, arrived = counts = np.zeros((2, ranks, local), np.int32)

    # numpy sorts keys of 8 or 16 bits by radix.
    keys = np.arange(moe_expert_num, dtype=np.min_scalar_type(2 * moe_expert_num))
    sources = np.array([rank, *(peer for peer in range(ranks) if peer != rank)])
    arrival_keys = keys.reshape(local, ranks).T[sources].reshape(-1)
    keys[rank * local : (rank + 1) * local] += moe_expert_num

    def count() -> None:
        sent.reshape(-1)[:] = np.bincount(ids, minlength=moe_expert_num)

    def pack() -> None:
        order = keys.take(ids).argsort(kind="stable")
        handed.places[order] = counting[:choices]
        torch.index_select(x, 0, torch.from_numpy(order // top_k), out=sorted_rows)
        counts.sum(axis=2, out=handed.rows)
        handed.rows[:, rank] = 0

    def regroup() -> None:
        order = arrival_keys.repeat(arrived[sources].reshape(-1)).argsort(kind="stable")
        handed.regrouped[order] = counting[: len(order)]
        places = torch.from_numpy(order + sum(handed.rows[0].tolist()))
        torch.index_select(buffer, 0, places, out=expand_x[: len(order)])
        arrived.T.cumsum(out=totals)
        if expert_token_nums_type:
            arrived.sum(axis=0, out=token_nums)
        else:
            token_nums[:] = totals[ranks - 1 :: ranks]

    return [
        Steps(before=count, send=torch.from_numpy(sent), receive=torch.from_numpy(arrived)),
        Steps(
            before=pack, send=sorted_rows, receive=buffer[choices:], rows=handed.rows, after=regroup
        ),
    ]
