import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_int8 import int8_product_into


def steps(
    x1: Tensor,
    x2: Tensor,
    dequant_scale: Tensor,
    bias: Tensor | None,
    x3: Tensor | None,
    pertoken_scale: Tensor | None,
    output: Tensor,
    *,
    ranks: int,
) -> Steps | None:
    extras = (bias, x3, pertoken_scale)
    if any(each is not None for each in extras) or not dequant_scale.is_floating_point():
        return None
    product, wide = (torch.empty_like(output, dtype=each) for each in (torch.int32, torch.float32))
    multiply = int8_product_into(product, x1, x2)

    def multiply_and_scale() -> None:
        multiply()
        output.copy_(wide.copy_(product).mul_(dequant_scale))

    return Steps(before=multiply_and_scale, send=output, receive=output)
