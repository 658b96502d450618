"""An unfused operator as compute round its collectives, with every tensor allocated beforehand.

`steps.py` beside an operator's op.py has `steps(*inputs, *outputs, ranks, **attributes)`, which can
also take `rank`. It returns one Steps, a list of them, or None for a call that it does not cover.
With them the benchmark can swap the collective for MPI's, or leave it out to time compute alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch


@dataclass(frozen=True, kw_only=True)
class Steps:
    before: Callable[[], object] | None = None
    send: torch.Tensor
    receive: torch.Tensor
    """For an all-reduce, the same tensor as `send`."""
    rows: np.ndarray | None = None
    """For an uneven all-to-all: `rows[0, r]` go to rank r, and `rows[1, r]` come from it.

    They are packed at the start of `send` and `receive`. `before` may fill them in.
    """
    after: Callable[[], object] | None = None
