from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(
    x1: Tensor, x2: Tensor, bias: Tensor | None, output: Tensor, gather_out: Tensor, *, ranks: int
) -> Steps:
    return Steps(send=x1, receive=gather_out, after=product_into(output, gather_out, x2, bias))
