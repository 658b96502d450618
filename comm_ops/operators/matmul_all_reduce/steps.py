from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(x1: Tensor, x2: Tensor, bias: Tensor | None, output: Tensor, *, ranks: int) -> Steps:
    return Steps(before=product_into(output, x1, x2, bias), send=output, receive=output)
