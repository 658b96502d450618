"""Memory for one tensor, with guards on both sides."""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from comm_ops.checking import poison
from comm_ops.declaration.resolved import TensorSpec
from comm_ops.declaration.shapes import Shape
from comm_ops.harness.guards import GUARD_BYTES, GuardPlan, Guards, Site
from comm_ops.results import Problem

CHUNK_BYTES = 2**20
# Odd, so that neither the rows of a slice nor the start of an offset view stay aligned.
VIEW_PADDING = 3
# An Ascend C kernel stores whole blocks, and CANN's allocator leaves room for that.
BLOCK_BYTES = 32
ASCEND_C_DEVICES = ("sim", "npu")
PADDING = "padding-store"
"""The kind of problem that is only a warning. It is also the sanitizer's rule for such a store."""


@dataclass(frozen=True)
class View:
    """How a tensor lies in its storage, in elements."""

    shape: Shape
    strides: Shape
    offset: int
    length: int

    @classmethod
    def of(cls, spec: TensorSpec, shape: Shape) -> "View":
        layout = spec.layout
        if "transposed" in layout:
            strides = _dense((*shape[:-2], shape[-1], shape[-2]))
            return cls(shape, (*strides[:-2], strides[-1], strides[-2]), 0, math.prod(shape))
        if layout == "sliced" and len(shape) == 1:
            return cls(shape, (2,), 0, 2 * shape[0])
        if layout == "sliced":
            padded = (*shape[:-1], shape[-1] + VIEW_PADDING)
            return cls(shape, _dense(padded), 0, math.prod(padded))
        offset = VIEW_PADDING if layout == "offset" else 0
        return cls(shape, _dense(shape), offset, offset + math.prod(shape))

    def storage(self, values: np.ndarray, plan: GuardPlan) -> np.ndarray:
        """The storage's bytes, with poison wherever the view does not reach.

        If it is contiguous, `values` may be its first rows alone, and so are the bytes.
        """
        if self.length == math.prod(self.shape) and self.strides == _dense(self.shape):
            return values.reshape(-1).view(np.uint8)
        raw = plan.elements("gaps", self.length).reshape(-1)
        strides = [stride * values.itemsize for stride in self.strides]
        if values.size:
            start = self.offset * values.itemsize
            np.ndarray(self.shape, values.dtype, raw.data, start, strides)[...] = values
        return raw


class Guarded:
    """One tensor's `nbytes` in the memory of a site."""

    def __init__(self, name: str, site: Site[Any], nbytes: int, plan: GuardPlan) -> None:
        self.name, self.memory, self.nbytes = name, site.memory, nbytes
        self._guards = Guards(site, nbytes, plan)
        self.start = self._guards.start
        self._checksums: list[int] = []
        self._first_chunk = np.empty(0, np.uint8)

    def write(self, raw: np.ndarray) -> None:
        """Put in bytes that the operator must leave as they are. Poison fills what remains."""
        self._checksums = []
        for start in range(0, self.nbytes, CHUNK_BYTES):
            length = min(CHUNK_BYTES, self.nbytes - start)
            chunk = poison.with_unwritten_rows(raw[start : start + length], length)
            self.memory.upload(chunk, self.start + start)
            self._checksums.append(zlib.crc32(chunk.data))
            if not start:
                # A whole copy would add half to the memory that a large case takes.
                self._first_chunk = chunk.copy()

    def sides(self) -> list[tuple[int, int]]:
        """The addresses and lengths of what lies right before and after it."""
        address = self.memory.address + self.start
        return [(address - GUARD_BYTES, GUARD_BYTES), (address + self.nbytes, GUARD_BYTES)]

    def allow_changes(self) -> None:
        self._checksums = []

    def fill(self, pattern: int) -> None:
        self.allow_changes()
        chunk = poison.poison_bytes(pattern, min(self.nbytes, CHUNK_BYTES))
        for start in range(0, self.nbytes, CHUNK_BYTES):
            self.memory.upload(chunk[: self.nbytes - start], self.start + start)

    def read(self) -> np.ndarray:
        return self.memory.download(self.nbytes, self.start)

    def read_written(self, row_bytes: int) -> np.ndarray:
        """Whole rows, without the chunks at the end that still hold only an output's poison."""
        unwritten, end = poison.poison_bytes(poison.OUTPUT, CHUNK_BYTES), self.nbytes
        for start in reversed(range(CHUNK_BYTES, self.nbytes, CHUNK_BYTES)):
            chunk = self.memory.download(end - start, self.start + start)
            if not np.array_equal(chunk, unwritten[: chunk.size]):
                break
            end = start
        return self.memory.download(end + -end % max(row_bytes, 1), self.start)

    def damage(self, call: int, *, padded: bool = False) -> list[Problem]:
        """Writes outside the tensor, and to what `write` put in.

        If it is `padded`, one that stays within its last 32-byte block is of the kind PADDING.
        """
        problems = []
        for stray in self._guards.strays():
            side = "past the end" if stray.past_end else "before the start"
            text = f"call {call} wrote up to {stray.reach} bytes {side} of {self.name}"
            if not stray.written:
                text = (
                    f"call {call} read or wrote memory {side} of {self.name}, "
                    f"in a page that reaches {stray.reach} bytes from it"
                )
            harmless = padded and stray.past_end and stray.reach <= -self.nbytes % BLOCK_BYTES
            if harmless:
                text += ", in its padding. That damages a neighbour if the output is a slice"
            problems.append(Problem(PADDING if harmless else "guard", text))
        if where := self._change():
            problems.append(
                Problem("input_changed", f"call {call} changed its input {self.name}, {where}")
            )
        return problems

    def _change(self) -> str | None:
        for number, checksum in enumerate(self._checksums):
            start = number * CHUNK_BYTES
            chunk = self.memory.download(min(CHUNK_BYTES, self.nbytes - start), self.start + start)
            if zlib.crc32(chunk.data) == checksum:
                continue
            if number:
                return f"first between bytes {start} and {start + chunk.size}"
            return f"first at byte {int((chunk != self._first_chunk).argmax())}"
        return None


def _dense(shape: Shape) -> Shape:
    return tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))
