from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import all_gather, reduce_scatter
from comm_ops.pytorch.linear_gradient import (
    Gradients,
    gradient_of_exchange_then_product,
    linear_tangent,
)

SAVED_FOR = {"gather_out": ("x2",)}


def gradient(
    operator: Operator,
    shape_of_x1: Sequence[int],
    x2: Tensor,
    bias: Tensor | None,
    gather_out: Tensor,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
    d_gather_out: Tensor | None = None,
) -> Gradients:
    tensors = (gather_out, x2, bias, d_output, d_gather_out)
    return gradient_of_exchange_then_product(
        operator,
        shape_of_x1,
        *tensors,
        needs,
        group_name,
        fused="matmul_reduce_scatter",
        plain=reduce_scatter,
    )


def tangent(
    x2: Tensor,
    gather_out: Tensor,
    t_x1: Tensor,
    t_x2: Tensor,
    t_bias: Tensor | None,
    group_name: str,
) -> tuple[Tensor, Tensor]:
    t_rows = all_gather(t_x1, group_name)
    return linear_tangent(gather_out, x2, t_rows, t_x2, t_bias), t_rows
