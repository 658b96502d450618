"""An unfused operator as compute round one collective, with every tensor allocated beforehand.

`steps.py` beside an operator's op.py has `steps(*inputs, *outputs, ranks, **attributes) -> Steps`.
With it the benchmark can swap the collective for MPI's, or leave it out to time compute alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True, kw_only=True)
class Steps:
    before: Callable[[], object] | None = None
    send: torch.Tensor
    receive: torch.Tensor
    """For an all-reduce, the same tensor as `send`."""
    after: Callable[[], object] | None = None
