from torch import Tensor

from comm_ops.pytorch.collectives import all_reduce
from comm_ops.pytorch.linear_gradient import linear_gradient


def gradient(
    x1: Tensor, x2: Tensor, bias: Tensor | None, d_output: Tensor, group_name: str
) -> tuple[Tensor, Tensor, Tensor | None]:
    return linear_gradient(x1, x2, bias, all_reduce(d_output, group_name))
