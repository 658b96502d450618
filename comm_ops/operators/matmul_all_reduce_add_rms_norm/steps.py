import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    residual: Tensor,
    gamma: Tensor,
    y: Tensor,
    norm_out: Tensor,
    *,
    ranks: int,
    epsilon: float,
) -> Steps:
    def add_and_normalise() -> None:
        y.add_(residual)
        # torch.rms_norm has no out=, so this does its steps, the mean in float32.
        norm = torch.linalg.vector_norm(y, dim=-1, keepdim=True, dtype=torch.float32)
        scale = norm.square_().div_(y.shape[-1]).add_(epsilon).rsqrt_()
        torch.mul(y, scale, out=norm_out).mul_(gamma)

    return Steps(before=product_into(y, x1, x2, bias), send=y, receive=y, after=add_and_normalise)
