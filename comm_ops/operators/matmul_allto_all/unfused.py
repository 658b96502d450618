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
    blocks = product(x1, x2, bias).tensor_split(dist.get_world_size(group), dim=1)
    send = torch.cat(blocks)
    output = torch.empty_like(send)
    dist.all_to_all_single(output, send, group=group)
    return output
