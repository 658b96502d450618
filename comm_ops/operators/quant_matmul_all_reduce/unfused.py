import torch
import torch.distributed as dist

from comm_ops.operators.torch_int8 import dequantised, int8_product


def unfused(
    x1: torch.Tensor,
    x2: torch.Tensor,
    dequant_scale: torch.Tensor,
    bias: torch.Tensor | None = None,
    x3: torch.Tensor | None = None,
    pertoken_scale: torch.Tensor | None = None,
    *,
    group: dist.ProcessGroup | None,
) -> torch.Tensor:
    output = dequantised(int8_product(x1, x2), dequant_scale, bias, x3, pertoken_scale)
    dist.all_reduce(output, group=group)
    return output
