import torch
import torch.distributed as dist

from comm_ops.operators.torch_product import product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    bias: torch.Tensor | None,
    residual: torch.Tensor,
    gamma: torch.Tensor,
    *,
    group: dist.ProcessGroup | None,
    epsilon: float = 1e-6,
) -> tuple[torch.Tensor, torch.Tensor]:
    total = product(x1, x2, bias)
    dist.all_reduce(total, group=group)
    y = total.view(residual.shape) + residual
    norm_out = torch.nn.functional.rms_norm(y.float(), gamma.shape, gamma.float(), epsilon)
    return y, norm_out.to(y.dtype)
