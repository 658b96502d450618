"""The derivatives of x1 @ x2 + bias, which every fused matmul has inside it."""

from torch import Tensor


def linear_gradient(
    x1: Tensor, x2: Tensor, bias: Tensor | None, d_product: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    rows = d_product.flatten(0, -2)
    return d_product @ x2.T, x1.flatten(0, -2).T @ rows, None if bias is None else rows.sum(0)


def linear_tangent(
    x1: Tensor, x2: Tensor, t_x1: Tensor, t_x2: Tensor, t_bias: Tensor | None
) -> Tensor:
    product = t_x1 @ x2 + x1 @ t_x2
    return product if t_bias is None else product + t_bias.to(product.dtype)
