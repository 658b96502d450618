import torch
import torch.distributed as dist


def unfused(
    a: torch.Tensor, b: torch.Tensor, *, group: dist.ProcessGroup | None
) -> tuple[torch.Tensor, torch.Tensor]:
    gather_out = a.new_empty(b.shape)
    dist.all_gather_into_tensor(gather_out, a.contiguous(), group=group)
    return gather_out + b, gather_out
