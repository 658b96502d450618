"""The gradient of the output goes to the experts by a dispatch with the same routing, so it
arrives in the order of expand_x. No hand-over data is read.

A slot numbers a weight among those of all ranks: by rank, then token, then place in the top-k.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

import comm_ops
from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import all_gather, reduce_scatter
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.moe_gradient import refuse_quantised, require_own_pair
from comm_ops.pytorch.tensor_kinds import lazy_kind


def gradient(
    operator: Operator,
    expand_x: Tensor,
    expert_ids: Tensor,
    expert_scales: Tensor,
    x_active_mask: Tensor | None,
    d_x_out: Tensor,
    moe_expert_num: int,
    shared_expert_num: int,
    shared_expert_rank_num: int,
    global_bs: int,
    comm_quant_mode: int,
    group_name: str,
) -> tuple[Tensor | None, ...]:
    refuse_quantised(operator, "comm_quant_mode", comm_quant_mode)
    require_own_pair(operator, expert_ids.device)
    group, (tokens, top_k) = member_group(group_name), expert_ids.shape
    dispatch = partial(
        comm_ops.moe_distribute_dispatch_v2,
        expert_ids=expert_ids,
        x_active_mask=x_active_mask,
        moe_expert_num=moe_expert_num,
        shared_expert_num=shared_expert_num,
        shared_expert_rank_num=shared_expert_rank_num,
        global_bs=global_bs,
        expert_token_nums_type=0,
        group=group,
    )
    # Each rank's weights end with a row of padding, so the last slot belongs to no token.
    block = (global_bs // group.size() if global_bs else tokens) + 1
    weights = all_gather(pad(expert_scales, (0, 0, 0, block - tokens)), group_name).flatten()
    d_rows, _, _, ends, *_ = dispatch(d_x_out)
    labels = _labels(expert_ids, x_active_mask, group.rank() * block)
    labels = dispatch(labels.view(torch.bfloat16))[0].view(torch.int32)
    arrived = _arrived_rows(ends, labels.size(0))
    d_rows, labels, d_weights = arrived(d_rows, 0), arrived(labels, -1), torch.zeros_like(weights)

    if group.rank() >= shared_expert_rank_num:
        first_expert = (group.rank() - shared_expert_rank_num) * ends.size(0)
        slots = _slots(labels, first_expert, ends, weights.size(0) - 1)
        d_rows = d_rows.float()
        d_weights = d_weights.index_add(0, slots, (d_rows * arrived(expand_x, 0)).sum(1))
        d_rows = (d_rows * weights[slots, None]).to(expand_x.dtype)

    d_expand_x = pad(d_rows, (0, 0, 0, expand_x.size(0) - d_rows.size(0)))
    d_scales = reduce_scatter(d_weights.view(-1, top_k), group_name)[:tokens]
    return d_expand_x, None, None, None, d_scales, None, None, None, d_x_out


def _labels(expert_ids: Tensor, mask: Tensor | None, first_token: int) -> Tensor:
    """For each token, its number and then its experts. One that is masked out is -1."""
    if mask is not None and mask.dim() == 2:
        expert_ids = torch.where(mask, expert_ids, -1)
    numbers = torch.arange(expert_ids.size(0), dtype=torch.int32, device=expert_ids.device)
    return torch.cat([numbers[:, None] + first_token, expert_ids], dim=1)


def _slots(labels: Tensor, first_expert: int, ends: Tensor, spare_slot: int) -> Tensor:
    """For each row, where its weight is. `ends` are the running totals of rows by expert."""
    rows = torch.arange(labels.size(0), device=labels.device)
    experts = first_expert + torch.searchsorted(ends, rows, right=True)
    tokens, chosen = labels[:, 0].long(), labels[:, 1:]
    places = (chosen == experts[:, None]).int().argmax(1)
    return torch.where(tokens < 0, spare_slot, tokens * chosen.size(1) + places)


def _arrived_rows(ends: Tensor, capacity: int) -> Callable[[Tensor, int], Tensor]:
    """Cuts off the undefined rows. A graph cannot know their number, so it fills them instead."""
    if not lazy_kind(ends) and not ends.is_meta and not torch._C._len_torch_dispatch_stack():
        count = int(ends[-1])
        return lambda rows, _: rows[:count]
    defined = torch.arange(capacity, device=ends.device)[:, None] < ends[-1]
    return lambda rows, fill: torch.where(defined, rows[:capacity], fill)
