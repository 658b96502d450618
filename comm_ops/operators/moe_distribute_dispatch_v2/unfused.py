import torch
import torch.distributed as dist

from comm_ops.operators.moe_family import capacity
from comm_ops.operators.torch_routing import ASSIST_FIELDS, active_places, exchange


def unfused(
    x: torch.Tensor,
    expert_ids: torch.Tensor,
    scales: torch.Tensor | None = None,
    x_active_mask: torch.Tensor | None = None,
    expert_scales: torch.Tensor | None = None,
    *,
    group: dist.ProcessGroup | None,
    moe_expert_num: int,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    quant_mode: int = 0,
    global_bs: int = 0,
    expert_token_nums_type: int = 1,
    comm_alg: str = "",
) -> tuple[torch.Tensor, ...]:
    ranks, rank, shared_ranks = (
        dist.get_world_size(group),
        dist.get_rank(group),
        shared_expert_rank_num,
    )
    shared = shared_expert_num if shared_ranks else 0
    per_rank, top_k = moe_expert_num // (ranks - shared_ranks), expert_ids.shape[1]
    tokens, places = active_places(expert_ids, x_active_mask, shared).nonzero(as_tuple=True)
    is_shared, copies = places >= top_k, shared_ranks // max(shared, 1) or 1
    experts = expert_ids[tokens, places.clamp(max=top_k - 1)].long()
    targets = torch.where(
        is_shared, (places - top_k) * copies + rank % copies, shared_ranks + experts // per_rank
    )
    rows, row_scales = x[tokens], torch.zeros(len(tokens), device=x.device)
    if quant_mode:
        rows = rows.float()
        if scales is not None:
            rows = rows * scales[torch.where(is_shared, places - top_k, shared + experts)]
        factors = 127 / rows.abs().amax(dim=1)
        rows, row_scales = torch.round(rows * factors[:, None]).to(torch.int8), 1 / factors
    local_experts = torch.where(is_shared, 0, experts % per_rank)
    labels = torch.stack([torch.full_like(tokens, rank), tokens, places, local_experts], dim=1)
    rows, row_scales, labels = exchange(targets, [rows, row_scales, labels], group)

    local = 1 if rank < shared_ranks else per_rank
    batch = global_bs // ranks or len(x)
    room = capacity(ranks, batch, top_k, local, shared, shared_ranks, rank)
    order, count = torch.argsort(labels[:, 3], stable=True), len(rows)
    expand_x, dynamic_scales = rows.new_zeros(room, x.shape[1]), row_scales.new_zeros(room)
    expand_x[:count], dynamic_scales[:count] = rows[order], row_scales[order]
    assist = expert_ids.new_zeros(128 * room)
    assist[: ASSIST_FIELDS * count] = labels[order, :ASSIST_FIELDS].flatten()
    by_source = torch.bincount(labels[:, 3] * ranks + labels[:, 0], minlength=local * ranks)
    counts = by_source.view(local, ranks).sum(dim=1)
    return (
        expand_x,
        dynamic_scales,
        assist,
        counts if expert_token_nums_type else counts.cumsum(0),
        by_source.cumsum(0).int(),
        expert_ids.new_zeros(0),
        row_scales.new_zeros(room),
    )
