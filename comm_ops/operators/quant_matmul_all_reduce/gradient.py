"""The output is linear in each float input: the two scales and x3. The others are integers."""

from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.operators.torch_int8 import unpacked
from comm_ops.pytorch.collectives import all_reduce_gradient, all_reduce_tangent
from comm_ops.pytorch.linear_gradient import Gradients

SAVED_FOR = dict.fromkeys(("x1", "x2", "bias"), ("dequant_scale", "pertoken_scale"))


def gradient(
    x1: Tensor,
    x2: Tensor,
    dequant_scale: Tensor,
    bias: Tensor | None,
    shape_of_x3: Sequence[int],
    pertoken_scale: Tensor | None,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
    all_reduce_backward: str,
) -> Gradients:
    d_term = all_reduce_gradient(d_output, group_name, all_reduce_backward)
    d_x3 = d_term.reshape(shape_of_x3) if "x3" in needs else None
    d_scale = d_pertoken = None
    if "dequant_scale" in needs or "pertoken_scale" in needs:
        d_factors = _product(x1, x2, bias) * d_term.flatten(0, -2)
    if "dequant_scale" in needs:
        d_scale = _by_token(d_factors, pertoken_scale).sum_to_size(dequant_scale.shape)
    if "pertoken_scale" in needs:
        d_pertoken = (d_factors * unpacked(dequant_scale)).sum(1)
    return None, None, d_scale, None, d_x3, d_pertoken


def tangent(
    x1: Tensor,
    x2: Tensor,
    dequant_scale: Tensor,
    bias: Tensor | None,
    pertoken_scale: Tensor | None,
    output: Tensor,
    t_dequant_scale: Tensor,
    t_x3: Tensor | None,
    t_pertoken_scale: Tensor | None,
    group_name: str,
    all_reduce_backward: str,
) -> Tensor:
    product = _product(x1, x2, bias)
    t_term = product.new_zeros(product.shape) if t_x3 is None else t_x3.flatten(0, -2)
    if dequant_scale.is_floating_point():
        t_term = t_term + _by_token(product * t_dequant_scale, pertoken_scale)
    if t_pertoken_scale is not None:
        t_term = t_term + _by_token(product * unpacked(dequant_scale), t_pertoken_scale)
    t_term = t_term.to(output.dtype).reshape(output.shape)
    return all_reduce_tangent(t_term, group_name, all_reduce_backward)


def _product(x1: Tensor, x2: Tensor, bias: Tensor | None) -> Tensor:
    product = x1.flatten(0, -2).float() @ x2.float()
    return product if bias is None else product + bias


def _by_token(rows: Tensor, scales: Tensor | None) -> Tensor:
    return rows if scales is None else rows * scales[:, None]
