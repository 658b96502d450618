import torch
import torch.distributed as dist

from comm_ops.operators.torch_collectives import all_gather_into


def unfused(
    a: torch.Tensor, b: torch.Tensor, *, group: dist.ProcessGroup | None
) -> tuple[torch.Tensor, torch.Tensor]:
    gather_out = a.new_empty(b.shape)
    all_gather_into(gather_out, a.contiguous(), group=group)
    return gather_out + b, gather_out
