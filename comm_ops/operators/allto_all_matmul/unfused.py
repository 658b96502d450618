import torch
import torch.distributed as dist

from comm_ops.operators.torch_product import product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    group: dist.ProcessGroup | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    received = x1.new_empty(x1.shape)
    dist.all_to_all_single(received, x1.contiguous(), group=group)
    alltoall_out = torch.cat(received.tensor_split(dist.get_world_size(group)), dim=1)
    return product(alltoall_out, x2, bias), alltoall_out
