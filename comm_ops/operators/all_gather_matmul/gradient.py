from torch import Tensor

from comm_ops.pytorch.collectives import all_gather, reduce_scatter
from comm_ops.pytorch.linear_gradient import linear_gradient, linear_tangent


def gradient(
    x2: Tensor,
    bias: Tensor | None,
    gather_out: Tensor,
    d_output: Tensor,
    d_gather_out: Tensor,
    group_name: str,
) -> tuple[Tensor, Tensor, Tensor | None]:
    d_gathered, d_x2, d_bias = linear_gradient(gather_out, x2, bias, d_output)
    return reduce_scatter(d_gathered + d_gather_out, group_name), d_x2, d_bias


def tangent(
    x2: Tensor,
    gather_out: Tensor,
    t_x1: Tensor,
    t_x2: Tensor,
    t_bias: Tensor | None,
    group_name: str,
) -> tuple[Tensor, Tensor]:
    t_gathered = all_gather(t_x1, group_name)
    return linear_tangent(gather_out, x2, t_gathered, t_x2, t_bias), t_gathered
