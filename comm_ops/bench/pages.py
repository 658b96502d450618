"""Tensors at each placement, all in the same memory.

So placements differ only in their offsets, not in the physical pages that they happened to get,
and a sweep needs no more memory for its tensors than one placement does.
"""

import ctypes
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch

from comm_ops.bench.placements import ALLOCATED, PAGE, Side, offset_of
from comm_ops.declaration.shapes import Shape

Empty = Callable[..., torch.Tensor]
"""torch.empty, or comm_ops.empty."""


@dataclass(frozen=True)
class _Room:
    """A page more than its tensor needs."""

    memory: torch.Tensor
    side: Side
    index: int
    itemsize: int
    kept_bytes: int

    def start(self, placement: str) -> int:
        if placement == ALLOCATED:
            return 0
        offset = offset_of(placement, self.side, self.index)
        return (offset - offset % self.itemsize - self.memory.data_ptr()) % PAGE


class Pages:
    """Only the tensors that were made at the current placement may be used."""

    def __init__(self, device: torch.device | str = "cpu") -> None:
        self.placement, self._device = ALLOCATED, torch.device(device)
        self._on_card: dict[Hashable, torch.Tensor] = {}
        self._rooms: dict[Hashable, _Room] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._rooms or key in self._on_card

    def tensor(
        self,
        key: Hashable,
        shape: Shape,
        dtype: torch.dtype,
        place: tuple[Side, int],
        *,
        kept_rows: int | None = None,
        empty: Empty = torch.empty,
    ) -> torch.Tensor:
        """Uninitialised the first time. Its first `kept_rows`, or all, follow it when it moves."""
        if self._device.type != "cpu":
            if key not in self._on_card:
                self._on_card[key] = torch.empty(shape, dtype=dtype, device=self._device)
            return self._on_card[key]
        size = torch.Size(shape).numel() * dtype.itemsize
        if key not in self._rooms:
            memory = empty(size + PAGE, dtype=torch.uint8)
            rows = shape[0] if shape and size else 1
            kept = size if kept_rows is None else min(kept_rows, rows) * (size // rows)
            self._rooms[key] = _Room(memory, *place, dtype.itemsize, kept)
        room = self._rooms[key]
        start = room.start(self.placement)
        # Detached, so that autograd sees a tensor of its own and not a view.
        return room.memory[start : start + size].view(dtype).view(shape).detach()

    def copy_of(
        self,
        key: Hashable,
        source: torch.Tensor,
        place: tuple[Side, int],
        empty: Empty = torch.empty,
    ) -> torch.Tensor:
        """`source` is dense, and may be transposed. It is read only the first time."""
        known = key in self
        flat = self.tensor(key, (source.numel(),), source.dtype, place, empty=empty)
        tensor = flat.as_strided(source.shape, source.stride()).detach()
        return tensor if known else tensor.copy_(source)

    def move_to(self, placement: str) -> None:
        for room in self._rooms.values():
            old, new = room.start(self.placement), room.start(placement)
            if old != new:
                address = room.memory.data_ptr()
                ctypes.memmove(address + new, address + old, room.kept_bytes)
        self.placement = placement
