"""The local steps of an unfused quantised matmul: the exact int32 product, and its scaling."""

from collections.abc import Callable
from functools import partial

import torch

from comm_ops.devices.int8_gemm import EXACT_IN_FLOAT32, int_mm_serves

# Of a packed scale's low word, the sign, the exponent and 10 more bits count.
_SCALE_BITS = -(1 << 13)


def int8_product(x1: torch.Tensor, x2: torch.Tensor) -> torch.Tensor:
    """x1 @ x2 in a new int32 tensor."""
    out = x1.new_empty((*x1.shape[:-1], x2.shape[1]), dtype=torch.int32)
    int8_product_into(out, x1, x2)()
    return out


def int8_product_into(
    out: torch.Tensor, x1: torch.Tensor, x2: torch.Tensor
) -> Callable[[], torch.Tensor]:
    """A call that writes x1 @ x2 to `out` exactly, and allocates nothing."""
    rows, out = x1.flatten(end_dim=-2), out.flatten(end_dim=-2)
    if not rows.numel() or not x2.numel():
        return out.zero_
    dense = rows.is_contiguous() and (x2.is_contiguous() or x2.t().is_contiguous())
    if x1.is_cpu and dense and min(x2.shape) > 1 and int_mm_serves():
        return partial(torch._int_mm, rows, x2, out=out)
    return _in_float32(out, rows, x2)


def dequantised(
    product: torch.Tensor,
    dequant_scale: torch.Tensor,
    bias: torch.Tensor | None,
    x3: torch.Tensor | None,
    pertoken_scale: torch.Tensor | None,
) -> torch.Tensor:
    """(product + bias) * dequant_scale * pertoken_scale + x3, in the dtype that the scale means."""
    dtype = torch.bfloat16 if dequant_scale.dtype == torch.bfloat16 else torch.float16
    values = (product if bias is None else product + bias.long()).float()
    values *= unpacked(dequant_scale)
    if pertoken_scale is not None:
        values *= pertoken_scale.reshape(*values.shape[:-1], 1)
    if x3 is not None:
        values += x3.reshape(values.shape)
    return values.to(dtype)


def unpacked(dequant_scale: torch.Tensor) -> torch.Tensor:
    if dequant_scale.is_floating_point():
        return dequant_scale
    low_words = dequant_scale.view(torch.int64).to(torch.int32)
    return (low_words & _SCALE_BITS).view(torch.float32)


def _in_float32(
    out: torch.Tensor, x1: torch.Tensor, x2: torch.Tensor
) -> Callable[[], torch.Tensor]:
    left, right = x1.split(EXACT_IN_FLOAT32, dim=1), x2.split(EXACT_IN_FLOAT32)
    a, b, c = (torch.empty_like(each, dtype=torch.float32) for each in (left[0], right[0], out))
    whole = torch.empty_like(out)
    steps = [(u, v, a[:, : len(v)], b[: len(v)]) for u, v in zip(left, right, strict=True)]

    def multiply() -> torch.Tensor:
        for index, (u, v, wide_u, wide_v) in enumerate(steps):
            torch.mm(wide_u.copy_(u), wide_v.copy_(v), out=c)
            if index:
                out.add_(whole.copy_(c))
            else:
                out.copy_(c)
        return out

    return multiply
