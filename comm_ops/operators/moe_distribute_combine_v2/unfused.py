import torch
import torch.distributed as dist

from comm_ops.operators.torch_routing import ASSIST_FIELDS, exchange


def unfused(
    expand_x: torch.Tensor,
    expert_ids: torch.Tensor,
    assist_info_for_combine: torch.Tensor,
    ep_send_counts: torch.Tensor,
    expert_scales: torch.Tensor,
    tp_send_counts: torch.Tensor | None = None,
    x_active_mask: torch.Tensor | None = None,
    expand_scales: torch.Tensor | None = None,
    shared_expert_x: torch.Tensor | None = None,
    *,
    group: dist.ProcessGroup | None,
    moe_expert_num: int,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    global_bs: int = 0,
    comm_quant_mode: int = 0,
    comm_alg: str = "",
) -> torch.Tensor:
    """It takes the hand-over data of dispatch's unfused form. The way back is never quantised."""
    ranks, shared_ranks = dist.get_world_size(group), shared_expert_rank_num
    local = 1 if dist.get_rank(group) < shared_ranks else moe_expert_num // (ranks - shared_ranks)
    count = int(ep_send_counts[local * ranks - 1])
    labels = assist_info_for_combine[: ASSIST_FIELDS * count].view(-1, ASSIST_FIELDS).long()
    rows, labels = exchange(labels[:, 0], [expand_x[:count], labels], group)

    shared = shared_expert_num if shared_ranks else 0
    weights = torch.cat([expert_scales, expert_scales.new_ones(len(expert_ids), shared)], dim=1)
    total = expert_scales.new_zeros(len(expert_ids), expand_x.shape[1])
    for place in range(weights.shape[1]):
        here = labels[:, 2] == place
        tokens = labels[here, 1]
        total[tokens] += weights[tokens, place, None] * rows[here].float()
    if shared_expert_x is not None:
        total += shared_expert_x
    return total.to(expand_x.dtype)
