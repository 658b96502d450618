from collections.abc import Collection

from torch import Tensor

from comm_ops.pytorch.collectives import all_reduce_gradient, all_reduce_tangent
from comm_ops.pytorch.linear_gradient import Gradients, linear_gradient, linear_tangent

SAVED_FOR = {"x1": ("x2",)}


def gradient(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
    all_reduce_backward: str,
) -> Gradients:
    d_product = all_reduce_gradient(d_output, group_name, all_reduce_backward)
    return linear_gradient(x1, x2, bias, d_product, needs)


def tangent(
    x1: Tensor,
    x2: Tensor,
    t_x1: Tensor,
    t_x2: Tensor,
    t_bias: Tensor | None,
    group_name: str,
    all_reduce_backward: str,
) -> Tensor:
    t_product = linear_tangent(x1, x2, t_x1, t_x2, t_bias)
    return all_reduce_tangent(t_product, group_name, all_reduce_backward)
