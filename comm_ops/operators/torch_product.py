"""The local step of every unfused matmul operator."""

import torch


def product(x1: torch.Tensor, x2: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """x1 @ x2 + bias in a new contiguous tensor of x1's dtype."""
    if bias is None or bias.dtype == x1.dtype:
        return torch.nn.functional.linear(x1, x2.t(), bias).contiguous()
    return (x1 @ x2 + bias).to(x1.dtype).contiguous()
