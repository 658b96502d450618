import torch
import torch.distributed as dist


def unfused(a: torch.Tensor, b: torch.Tensor, *, group: dist.ProcessGroup | None) -> torch.Tensor:
    total = (a + b).contiguous()
    dist.all_reduce(total, group=group)
    return total
