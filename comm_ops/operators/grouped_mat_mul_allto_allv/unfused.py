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
) -> tuple[torch.Tensor, torch.Tensor | None]:
    products = grouped_product(gmm_x, gmm_weight, send_counts, trans_gmm_weight)
    by_target = expert_order(send_counts, len(gmm_weight)).argsort().to(products.device)
    y = exchange(products[by_target], send_counts, recv_counts, group)
    return y, local_product(mm_x, mm_weight, trans_mm_weight)
