"""The gradient of the output goes to the experts by a dispatch with the same routing. On our CPU
kernels it arrives in the order of expand_x, so no hand-over data is read.

A slot numbers a weight among those of all ranks: by rank, then token, then place in the top-k.
"""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn.functional import pad

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import agreed_way, all_gather, reduce_scatter
from comm_ops.pytorch.moe_any_order import combine_gradient
from comm_ops.pytorch.moe_gradient import Pair, Routing, arrived_rows, refuse_quantised


def gradient(
    operator: Operator,
    expand_x: Tensor,
    expert_ids: Tensor,
    assist_info_for_combine: Tensor,
    ep_send_counts: Tensor,
    tp_send_counts: Tensor | None,
    expert_scales: Tensor,
    x_active_mask: Tensor | None,
    d_x_out: Tensor,
    moe_expert_num: int,
    shared_expert_num: int,
    shared_expert_rank_num: int,
    global_bs: int,
    comm_quant_mode: int,
    comm_alg: str,
    needs: Collection[str],
    group_name: str,
) -> tuple[Tensor | None, ...]:
    refuse_quantised(operator, "comm_quant_mode", comm_quant_mode)
    tensors = (expert_ids, x_active_mask, (assist_info_for_combine, ep_send_counts, tp_send_counts))
    experts = (moe_expert_num, shared_expert_num, shared_expert_rank_num)
    pair = Pair(operator, Routing(*tensors, *experts, global_bs, comm_alg, group_name))
    # Ranks of this operator often differ, and on a card they cannot be asked.
    needed = "expand_x" in needs or "expert_scales" in needs or not expert_ids.is_cpu
    if not agreed_way(group_name, expert_ids.device, needed=needed):
        d_expand_x = d_scales = None
    elif pair.is_ours:
        scaled = bool(agreed_way(group_name, expert_ids.device, needed="expert_scales" in needs))
        d_expand_x, d_scales = _in_same_order(pair, expand_x, expert_scales, d_x_out, scaled)
    else:
        d_expand_x, d_scales = combine_gradient(pair, expand_x, expert_scales, d_x_out)
    return d_expand_x, None, None, None, d_scales, None, None, None, d_x_out


def _in_same_order(
    pair: Pair, expand_x: Tensor, expert_scales: Tensor, d_x_out: Tensor, wants_scales: bool
) -> tuple[Tensor, Tensor | None]:
    routing, group, (tokens, top_k) = pair.routing, pair.group, expert_scales.shape
    # Each rank's weights end with a row of padding, so the last slot belongs to no token.
    block = (routing.global_bs // group.size() if routing.global_bs else tokens) + 1
    padded = pad(expert_scales, (0, 0, 0, block - tokens))
    weights = all_gather(padded, routing.group_name).flatten()
    d_rows, ends = pair.dispatch(d_x_out)
    labels = _labels(routing.expert_ids, routing.mask, group.rank() * block)
    labels = pair.dispatch(labels.view(torch.bfloat16))[0].view(torch.int32)
    arrived = arrived_rows(ends, labels.size(0))
    d_rows, labels, d_weights = arrived(d_rows, 0), arrived(labels, -1), torch.zeros_like(weights)

    if group.rank() >= routing.shared_ranks:
        first_expert = (group.rank() - routing.shared_ranks) * ends.size(0)
        slots = _slots(labels, first_expert, ends, weights.size(0) - 1)
        d_rows = d_rows.float()
        if wants_scales:
            d_weights = d_weights.index_add(0, slots, (d_rows * arrived(expand_x, 0)).sum(1))
        d_rows = (d_rows * weights[slots, None]).to(expand_x.dtype)

    d_expand_x = pad(d_rows, (0, 0, 0, expand_x.size(0) - d_rows.size(0)))
    if not wants_scales:
        return d_expand_x, None
    return d_expand_x, reduce_scatter(d_weights.view(-1, top_k), routing.group_name)[:tokens]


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
