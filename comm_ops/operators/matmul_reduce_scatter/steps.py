from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(x1: Tensor, x2: Tensor, bias: Tensor | None, output: Tensor, *, ranks: int) -> Steps:
    partial = x1.new_empty(x1.shape[0], x2.shape[1])
    return Steps(before=product_into(partial, x1, x2, bias), send=partial, receive=output)
