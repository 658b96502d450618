"""What lies on both sides of a tensor, and how far a call strayed into it.

Next to the tensor are guard bytes, which are compared. In host memory, a moat follows them.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.checking import poison
from comm_ops.harness.moat import PAGE, Moat, moats_work, use_small_pages

GUARD_BYTES = 4096
# Where neither a moat nor the simulator sees what lies beyond.
WIDE_GUARD_BYTES = 2**18
LEAST_MOAT_BYTES = 2**20
MOST_MOAT_BYTES = 2**26
# A wrong stride or rank goes astray by a multiple of the tensor's size.
MOAT_IN_TENSORS = 16
# Moats take no memory, but the device's heap counts them.
MOATS_IN_FREE_MEMORY = 512
# For bringing the memory, the tensor and the guard to the edge of a page.
SPARE_PAGES = 3


class Memory(Protocol):
    size: int
    address: int

    def upload(self, array: np.ndarray, offset: int = 0) -> None: ...

    def download(self, nbytes: int | None = None, offset: int = 0) -> np.ndarray: ...


Allocated = TypeVar("Allocated", bound=Memory)


class Site(Generic[Allocated]):
    """Memory for a tensor of up to `capacity` bytes, and for what lies on both sides of it."""

    def __init__(
        self, allocate: Callable[[int], Allocated], capacity: int, device: str, free: int = 2**62
    ) -> None:
        """`free` is what the device has left. `sim` needs no moat, as it sees each access."""
        self.capacity, self.has_moats = capacity, device == "cpu" and moats_work()
        watched = self.has_moats or device == "sim"
        self.guard_bytes = self.margin = GUARD_BYTES if watched else WIDE_GUARD_BYTES
        if self.has_moats:
            wanted = min(max(MOAT_IN_TENSORS * capacity, LEAST_MOAT_BYTES), MOST_MOAT_BYTES)
            self.margin += min(wanted, free // MOATS_IN_FREE_MEMORY) + SPARE_PAGES * PAGE
        self.memory = allocate(capacity + 2 * self.margin)


@dataclass(frozen=True)
class GuardPlan:
    """The guards of one tensor in one call."""

    dtype: np.dtype
    written: bool
    seed: int
    call: int
    bare: bool = False
    """A moat starts right outside the tensor's own pages."""
    ends_a_page: bool = False
    """Between moats, it otherwise starts one."""

    @classmethod
    def of(cls, call: Call, rank: int, name: str, dtype: np.dtype, written: bool) -> "GuardPlan":
        words = (call.operator.name, call.case.id, call.case.seed, call.members[rank], call.number)
        seed = zlib.crc32(f"{words} {name}".encode())
        # Only a moat sees a store that puts back what it has read. To end at one, a tensor must
        # start at any alignment, which is asked of a kernel only where its inputs do the same.
        shifted = written and call.case.layout == "offset"
        # On odd ranks the first output stays aligned, so that outputs are not all aligned alike.
        shifted &= rank % 2 == 0 or name != _first_of_several_outputs(call)
        bare = shifted or (written and call.number % 3 == 2)
        return cls(dtype, written, seed, call.number, bare, shifted)

    def elements(self, part: str, count: int) -> np.ndarray:
        beside = poison.beside_output if self.written else poison.beside_input
        return beside(self.dtype, count, zlib.crc32(part.encode(), self.seed), self.call)


def _first_of_several_outputs(call: Call) -> str | None:
    outputs = call.operator.outputs
    return outputs[0].name if len(outputs) > 1 else None


@dataclass(frozen=True)
class Stray:
    past_end: bool
    reach: int
    """In bytes from the tensor."""
    written: bool = True
    """If not, a page of the moat was used, but holds only zeros."""


class Guards:
    def __init__(self, site: Site[Any], nbytes: int, plan: GuardPlan) -> None:
        self._memory: Memory = site.memory
        self._moats: list[Moat] = []
        self.start, first, last = site.margin, 0, nbytes + 2 * site.margin
        if site.has_moats:
            first, last = self._dig_moats(site, nbytes, plan)
        self._end = self.start + nbytes
        width = plan.dtype.itemsize
        before = plan.elements("before", -(-(self.start - first) // width))[::-1].reshape(-1)
        after = plan.elements("after", -(-(last - self._end) // width)).reshape(-1)
        # A reversed array may still be a view, which torch does not take.
        self._before = before[before.size - (self.start - first) :].copy()
        self._after = after[: last - self._end]
        self._memory.upload(self._before, first)
        self._memory.upload(self._after, self._end)

    def strays(self) -> list[Stray]:
        """The farthest on each side."""
        first, found = self.start - self._before.size, []
        for start, guard in ((first, self._before), (self._end, self._after)):
            changed = np.flatnonzero(self._memory.download(guard.size, start) != guard)
            found += [self._stray(start + int(changed[at])) for at in (0, -1) if changed.size]
        for address, page in (each for moat in self._moats for each in moat.used_pages()):
            start, changed = address - self._memory.address, np.flatnonzero(page)
            ends = changed[[0, -1]] if changed.size else (0, PAGE - 1)
            found += [self._stray(start + int(at), bool(changed.size)) for at in ends]
        sides = ([each for each in found if each.past_end == past] for past in (False, True))
        return [max(side, key=lambda each: (each.written, each.reach)) for side in sides if side]

    def _stray(self, offset: int, written: bool = True) -> Stray:
        past_end = offset >= self._end
        return Stray(past_end, offset - self._end + 1 if past_end else self.start - offset, written)

    def _dig_moats(self, site: Site[Any], nbytes: int, plan: GuardPlan) -> tuple[int, int]:
        """Places the tensor, and gives the offsets between which the guard bytes lie."""
        address, size = self._memory.address, self._memory.size

        def page_at(offset: int) -> int:
            return offset - (address + offset) % PAGE

        low, high = page_at(PAGE - 1), page_at(size)
        self.start = page_at(site.margin) + (-nbytes % PAGE if plan.ends_a_page else 0)
        margin = 0 if plan.bare else site.guard_bytes
        first = page_at(self.start - margin)
        last = page_at(self.start + nbytes + margin + PAGE - 1)
        use_small_pages(address + low, high - low)
        self._moats = [Moat(address + low, first - low), Moat(address + last, high - last)]
        return first, last
