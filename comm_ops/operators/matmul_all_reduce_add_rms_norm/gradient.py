"""The norm is differentiated in float32, at the rounded y."""

from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.pytorch.collectives import agreed_way, all_reduce_gradient, all_reduce_tangent
from comm_ops.pytorch.linear_gradient import Gradients, linear_gradient, linear_tangent

SAVED_FOR = {"x1": ("x2",)}


def gradient(
    shape_of_x1: Sequence[int],
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    gamma: Tensor,
    y: Tensor,
    epsilon: float,
    d_norm_out: Tensor,
    needs: Collection[str],
    group_name: str,
    all_reduce_backward: str,
    d_y: Tensor | None = None,
) -> Gradients:
    reaches_product = any(name in needs for name in ("x1", "x2", "bias"))
    if all_reduce_backward == "sum":
        way = agreed_way(group_name, y.device, needed=reaches_product)
        reaches_product = bool(way)
    (unit, factor), d_norm = _normalised(y, epsilon), d_norm_out.float()
    d_gamma = (d_norm * unit).flatten(0, -2).sum(0) if "gamma" in needs else None
    if not reaches_product and "residual" not in needs:
        return None, None, None, None, d_gamma
    d_sum = _through_norm(d_norm * gamma, unit, factor)
    d_sum = (d_sum if d_y is None else d_sum + d_y).to(y.dtype)
    if not reaches_product:
        return None, None, None, d_sum, d_gamma
    d_product = all_reduce_gradient(d_sum, group_name, all_reduce_backward)
    d_product = d_product.reshape(*shape_of_x1[:-1], y.size(-1))
    return *linear_gradient(x1, x2, bias, d_product, needs), d_sum, d_gamma


def tangent(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    y: Tensor,
    epsilon: float,
    t_x1: Tensor,
    t_x2: Tensor,
    t_bias: Tensor | None,
    t_residual: Tensor,
    t_gamma: Tensor,
    group_name: str,
    all_reduce_backward: str,
) -> tuple[Tensor, Tensor]:
    t_product = linear_tangent(x1, x2, t_x1, t_x2, t_bias).reshape(y.shape)
    t_y = all_reduce_tangent(t_product, group_name, all_reduce_backward) + t_residual
    unit, factor = _normalised(y, epsilon)
    return t_y, (_through_norm(t_y.float(), unit, factor) * gamma + unit * t_gamma).to(y.dtype)


def _normalised(y: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    wide = y.float()
    factor = (wide.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return wide * factor, factor


def _through_norm(change: Tensor, unit: Tensor, factor: Tensor) -> Tensor:
    """The norm's Jacobian is symmetric, so this serves both directions."""
    return (change - unit * (change * unit).mean(-1, keepdim=True)) * factor
