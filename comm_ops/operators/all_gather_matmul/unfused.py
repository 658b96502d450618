import torch
import torch.distributed as dist

from comm_ops.operators.torch_collectives import all_gather_into
from comm_ops.operators.torch_product import product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    group: dist.ProcessGroup | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    gather_out = x1.new_empty(dist.get_world_size(group) * x1.shape[0], x1.shape[1])
    all_gather_into(gather_out, x1.contiguous(), group=group)
    return product(gather_out, x2, bias), gather_out
