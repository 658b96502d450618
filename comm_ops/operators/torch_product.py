"""The local step of every unfused matmul operator."""

from collections.abc import Callable
from functools import partial

import torch


def product(x1: torch.Tensor, x2: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """x1 @ x2 + bias in a new contiguous tensor of x1's dtype."""
    if bias is None or bias.dtype == x1.dtype:
        return torch.nn.functional.linear(x1, x2.t(), bias).contiguous()
    return (x1 @ x2 + bias).to(x1.dtype).contiguous()


def product_into(
    out: torch.Tensor, x1: torch.Tensor, x2: torch.Tensor, bias: torch.Tensor | None
) -> Callable[[], torch.Tensor]:
    """A call that writes x1 @ x2 + bias to `out`, for the benchmark's steps."""
    rows, out = x1.flatten(end_dim=-2), out.flatten(end_dim=-2)
    if bias is None:
        return partial(torch.mm, rows, x2, out=out)
    return partial(torch.addmm, bias, rows, x2, out=out)
