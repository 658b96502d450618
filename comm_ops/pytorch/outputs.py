"""The tensors that a call returns."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch

from comm_ops.declaration import Output
from comm_ops.declaration.shapes import Shape

Item = TypeVar("Item")

_LAZILY_ZEROED_BYTES = 1 << 20
_ALIGNMENT = 64


def may_have_gaps(output: Output) -> bool:
    """Whether a kernel may leave a part of it unwritten."""
    return output.partly_filled or output.opaque or output.longer


def zeros(shape: Shape, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """A buffer for the worst case is mostly unused, so a large one gets no pages until written."""
    size = math.prod(shape) * dtype.itemsize
    if device.type != "cpu" or size < _LAZILY_ZEROED_BYTES:
        return torch.zeros(shape, dtype=dtype, device=device)
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    # Detached, so that autograd sees a tensor of its own and not a view.
    return torch.frombuffer(memory[start : start + size], dtype=dtype).view(shape).detach()


def in_places(items: Iterable[Item], present: Sequence[bool]) -> tuple[Item | None, ...]:
    """With None for each output that the call does not have."""
    remaining = iter(items)
    return tuple(next(remaining) if each else None for each in present)


def only_present(items: Iterable[Item | None]) -> list[Item]:
    return [each for each in items if each is not None]
