from torch import Tensor

from comm_ops.pytorch.collectives import all_gather, reduce_scatter
from comm_ops.pytorch.linear_gradient import linear_gradient, linear_tangent


def gradient(
    x1: Tensor, x2: Tensor, bias: Tensor | None, d_output: Tensor, group_name: str
) -> tuple[Tensor, Tensor, Tensor | None]:
    return linear_gradient(x1, x2, bias, all_gather(d_output, group_name))


def tangent(
    x1: Tensor, x2: Tensor, t_x1: Tensor, t_x2: Tensor, t_bias: Tensor | None, group_name: str
) -> Tensor:
    return reduce_scatter(linear_tangent(x1, x2, t_x1, t_x2, t_bias), group_name)
