from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.linear_gradient import (
    Gradients,
    columns_to_rows,
    gradient_of_exchange_then_product,
    linear_tangent,
    rows_to_columns,
)

SAVED_FOR = {"alltoall_out": ("x2",)}


def gradient(
    operator: Operator,
    shape_of_x1: Sequence[int],
    x2: Tensor,
    bias: Tensor | None,
    alltoall_out: Tensor,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
    d_alltoall_out: Tensor | None = None,
) -> Gradients:
    tensors = (alltoall_out, x2, bias, d_output, d_alltoall_out)
    return gradient_of_exchange_then_product(
        operator,
        shape_of_x1,
        *tensors,
        needs,
        group_name,
        fused="matmul_allto_all",
        plain=columns_to_rows,
    )


def tangent(
    x2: Tensor,
    alltoall_out: Tensor,
    t_x1: Tensor,
    t_x2: Tensor,
    t_bias: Tensor | None,
    group_name: str,
) -> tuple[Tensor, Tensor]:
    t_rows = rows_to_columns(t_x1, group_name)
    return linear_tangent(alltoall_out, x2, t_rows, t_x2, t_bias), t_rows
