import torch
import torch.distributed as dist

from comm_ops.operators.torch_product import product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    group: dist.ProcessGroup | None,
) -> torch.Tensor:
    output = product(x1, x2, bias)
    dist.all_reduce(output, group=group)
    return output
