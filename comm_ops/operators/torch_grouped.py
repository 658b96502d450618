"""What the unfused forms of the two grouped operators share."""

from collections.abc import Sequence

import torch
import torch.distributed as dist

from comm_ops.operators.torch_product import product


def exchange(
    rows: torch.Tensor,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    group: dist.ProcessGroup | None,
) -> torch.Tensor:
    """Both sides' rows are sorted by peer."""
    ranks = dist.get_world_size(group)
    received = rows.new_empty((sum(recv_counts), rows.shape[1]))
    arriving, leaving = rows_by_peer(recv_counts, ranks), rows_by_peer(send_counts, ranks)
    dist.all_to_all_single(received, rows.contiguous(), arriving, leaving, group=group)
    return received


def rows_by_peer(counts: Sequence[int], ranks: int) -> list[int]:
    local = len(counts) // ranks
    return [sum(counts[peer * local : (peer + 1) * local]) for peer in range(ranks)]


def rows_by_expert(counts: Sequence[int], local: int) -> list[int]:
    return [sum(counts[expert::local]) for expert in range(local)]


def expert_order(counts: Sequence[int], local: int) -> torch.Tensor:
    """The indices that sort rows by local expert, from an order by peer and then local expert."""
    experts = torch.arange(len(counts)) % max(local, 1)
    return experts.repeat_interleave(torch.tensor(counts, dtype=torch.int64)).argsort(stable=True)


def grouped_product(
    rows: torch.Tensor, weights: torch.Tensor, counts: Sequence[int], transposed: bool
) -> torch.Tensor:
    """The rows are sorted by local expert."""
    weights = weights.mT if transposed else weights
    parts = rows.split(rows_by_expert(counts, len(weights))) if len(weights) else ()
    products = [part @ weight for part, weight in zip(parts, weights, strict=True)]
    return torch.cat([rows.new_empty((0, weights.shape[2])), *products])


def local_product(
    mm_x: torch.Tensor | None, mm_weight: torch.Tensor | None, transposed: bool
) -> torch.Tensor | None:
    if mm_x is None or mm_weight is None:
        return None
    return product(mm_x, mm_weight.t() if transposed else mm_weight, None)
