import torch
import torch.distributed as dist

from comm_ops.operators.torch_collectives import reduce_scatter_into
from comm_ops.operators.torch_product import product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    group: dist.ProcessGroup | None,
) -> torch.Tensor:
    output = x1.new_empty(x1.shape[0] // dist.get_world_size(group), x2.shape[1])
    reduce_scatter_into(output, product(x1, x2, bias), group=group)
    return output
