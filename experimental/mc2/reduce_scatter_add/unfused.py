import torch
import torch.distributed as dist


def unfused(a: torch.Tensor, b: torch.Tensor, *, group: dist.ProcessGroup | None) -> torch.Tensor:
    total = a.new_empty(b.shape)
    dist.reduce_scatter_tensor(total, a.contiguous(), group=group)
    return total + b
