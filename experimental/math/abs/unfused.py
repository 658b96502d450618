import torch
import torch.distributed as dist


def unfused(x: torch.Tensor, *, group: dist.ProcessGroup | None) -> torch.Tensor:
    return x.abs()
