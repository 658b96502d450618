from typing import Any

import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.sorted_rows import HandOver, is_plain


def steps(
    expand_x: Tensor,
    expert_ids: Tensor,
    assist_info_for_combine: Tensor,
    ep_send_counts: Tensor,
    expert_scales: Tensor,
    tp_send_counts: Tensor | None,
    x_active_mask: Tensor | None,
    expand_scales: Tensor | None,
    shared_expert_x: Tensor | None,
    x_out: Tensor,
    *,
    ranks: int,
    moe_expert_num: int,
    shared_expert_rank_num: int,
    **attributes: Any,
) -> Steps | None:
    """It takes the hand-over data of dispatch's steps. The weights are rounded to x_out's dtype."""
    if not is_plain(expand_x, x_active_mask, shared_expert_x, shared_expert_rank_num):
        return None
    choices, totals = expert_ids.numel(), ep_send_counts.numpy()
    handed = HandOver.inside(assist_info_for_combine, ranks, choices)
    buffer = expand_x.new_empty(choices + len(expand_x), expand_x.shape[1])
    places, regrouped = map(torch.from_numpy, (handed.places, handed.regrouped))
    firsts = torch.arange(0, choices, expert_ids.shape[1], dtype=places.dtype)
    scales, weights = expert_scales.view(-1), x_out.new_empty(choices)

    def pack() -> None:
        start, count = sum(handed.rows[0].tolist()), int(totals[moe_expert_num - 1])
        torch.index_select(expand_x, 0, regrouped[:count], out=buffer[start : start + count])

    def add_up() -> None:
        # embedding_bag gathers, weights and sums in one pass, in float32: a tenth of bmm's time.
        # It has no out=, so x_out takes over its result's memory.
        weights.copy_(scales)
        x_out.data = torch.embedding_bag(buffer, places, firsts, per_sample_weights=weights)[0]

    return Steps(
        before=pack,
        send=buffer[choices:],
        receive=buffer[:choices],
        rows=handed.rows[::-1],
        after=add_up,
    )
