"""Memory for one tensor, with guard bytes on both sides."""

import math
import zlib
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from comm_ops.checking import poison
from comm_ops.declaration.resolved import TensorSpec
from comm_ops.declaration.shapes import Shape
from comm_ops.results import Problem

GUARD_BYTES = 4096
CHUNK_BYTES = 2**20
# Odd, so that neither the rows of a slice nor the start of an offset view stay aligned.
VIEW_PADDING = 3


class Memory(Protocol):
    size: int

    def upload(self, array: np.ndarray, offset: int = 0) -> None: ...

    def download(self, nbytes: int | None = None, offset: int = 0) -> np.ndarray: ...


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

    def storage(self, values: np.ndarray) -> np.ndarray:
        """The storage's bytes, with poison wherever the view does not reach.

        If it is contiguous, `values` may be its first rows alone, and so are the bytes.
        """
        if self.length == math.prod(self.shape) and self.strides == _dense(self.shape):
            return values.reshape(-1).view(np.uint8)
        raw = poison.poison_bytes(poison.GUARD, self.length * values.itemsize)
        strides = [stride * values.itemsize for stride in self.strides]
        if values.size:
            start = self.offset * values.itemsize
            np.ndarray(self.shape, values.dtype, raw.data, start, strides)[...] = values
        return raw


class Guarded:
    """The `nbytes` after the first GUARD_BYTES of `memory`."""

    def __init__(self, name: str, memory: Memory, nbytes: int) -> None:
        self.name, self.memory, self.nbytes = name, memory, nbytes
        self._guard = poison.poison_bytes(poison.GUARD, GUARD_BYTES)
        self._checksums: list[int] = []
        self._first_chunk = np.empty(0, np.uint8)
        memory.upload(self._guard, 0)
        memory.upload(self._guard, GUARD_BYTES + nbytes)

    def write(self, raw: np.ndarray) -> None:
        """Put in bytes that the operator must leave as they are. Poison fills what remains."""
        self._checksums = []
        for start in range(0, self.nbytes, CHUNK_BYTES):
            length = min(CHUNK_BYTES, self.nbytes - start)
            chunk = poison.with_unwritten_rows(raw[start : start + length], length)
            self.memory.upload(chunk, GUARD_BYTES + start)
            self._checksums.append(zlib.crc32(chunk.data))
            if not start:
                # A whole copy would add half to the memory that a large case takes.
                self._first_chunk = chunk.copy()

    def allow_changes(self) -> None:
        self._checksums = []

    def fill(self, pattern: int) -> None:
        self.allow_changes()
        chunk = poison.poison_bytes(pattern, min(self.nbytes, CHUNK_BYTES))
        for start in range(0, self.nbytes, CHUNK_BYTES):
            self.memory.upload(chunk[: self.nbytes - start], GUARD_BYTES + start)

    def read(self) -> np.ndarray:
        return self.memory.download(self.nbytes, GUARD_BYTES)

    def read_written(self, row_bytes: int) -> np.ndarray:
        """Whole rows, without the chunks at the end that still hold only an output's poison."""
        unwritten, end = poison.poison_bytes(poison.OUTPUT, CHUNK_BYTES), self.nbytes
        for start in reversed(range(CHUNK_BYTES, self.nbytes, CHUNK_BYTES)):
            chunk = self.memory.download(end - start, GUARD_BYTES + start)
            if not np.array_equal(chunk, unwritten[: chunk.size]):
                break
            end = start
        return self.memory.download(end + -end % max(row_bytes, 1), GUARD_BYTES)

    def damage(self, call: int) -> list[Problem]:
        """Writes to the guards, and to what `write` put in."""
        problems = []
        for side, start in (("before the start", 0), ("past the end", GUARD_BYTES + self.nbytes)):
            touched = np.flatnonzero(self.memory.download(GUARD_BYTES, start) != self._guard)
            if touched.size:
                reach = int(touched[-1]) + 1 if start else GUARD_BYTES - int(touched[0])
                text = f"call {call} wrote up to {reach} bytes {side} of {self.name}"
                problems.append(Problem("guard", text))
        if where := self._change():
            problems.append(
                Problem("input_changed", f"call {call} changed its input {self.name}, {where}")
            )
        return problems

    def _change(self) -> str | None:
        for number, checksum in enumerate(self._checksums):
            start = number * CHUNK_BYTES
            chunk = self.memory.download(min(CHUNK_BYTES, self.nbytes - start), GUARD_BYTES + start)
            if zlib.crc32(chunk.data) == checksum:
                continue
            if number:
                return f"first between bytes {start} and {start + chunk.size}"
            return f"first at byte {int((chunk != self._first_chunk).argmax())}"
        return None


def _dense(shape: Shape) -> Shape:
    return tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))
