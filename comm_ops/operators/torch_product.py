"""The local step of every unfused matmul operator."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch

Way = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], Callable[[], Any]]
"""Binds `out = rows @ weight`."""


def plain(out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor) -> Callable[[], Any]:
    return partial(torch.mm, rows, weight, out=out)


WAY: ContextVar[Way] = ContextVar("way", default=plain)
"""For the steps' products with no bias. The speed goals are set against a faster one, if any."""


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
        return WAY.get()(out, rows, x2)
    return partial(torch.addmm, bias, rows, x2, out=out)
