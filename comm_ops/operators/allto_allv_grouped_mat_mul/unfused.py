from collections.abc import Sequence

import torch
import torch.distributed as dist

from comm_ops.operators.torch_grouped import exchange, expert_order, grouped_product, local_product


def unfused(
    gmm_x: torch.Tensor,
    gmm_weight: torch.Tensor,
    mm_x: torch.Tensor | None = None,
    mm_weight: torch.Tensor | None = None,
    *,
    group: dist.ProcessGroup | None,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    trans_gmm_weight: bool = False,
    trans_mm_weight: bool = False,
    permute_out_flag: bool = False,
) -> tuple[torch.Tensor, torch.Tensor | None, torch.Tensor | None]:
    received = exchange(gmm_x, send_counts, recv_counts, group)
    permute_out = received[expert_order(recv_counts, len(gmm_weight)).to(received.device)]
    return (
        grouped_product(permute_out, gmm_weight, recv_counts, trans_gmm_weight),
        local_product(mm_x, mm_weight, trans_mm_weight),
        permute_out if permute_out_flag else None,
    )
