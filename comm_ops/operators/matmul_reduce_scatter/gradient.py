from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import all_gather, reduce_scatter
from comm_ops.pytorch.linear_gradient import (
    Gradients,
    gradient_of_product_then_exchange,
    linear_tangent,
)

SAVED_FOR = {"x1": ("x2",)}


def gradient(
    operator: Operator,
    shape_of_x1: Sequence[int],
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
) -> Gradients:
    tensors = (x1, x2, bias, d_output)
    return gradient_of_product_then_exchange(
        operator,
        shape_of_x1,
        *tensors,
        needs,
        group_name,
        fused="all_gather_matmul",
        plain=all_gather,
    )


def tangent(
    x1: Tensor, x2: Tensor, t_x1: Tensor, t_x2: Tensor, t_bias: Tensor | None, group_name: str
) -> Tensor:
    return reduce_scatter(linear_tangent(x1, x2, t_x1, t_x2, t_bias), group_name)
