"""The simulated windows of a call's communicators, as one row of 32-bit words."""

import ctypes
import itertools
import mmap
from collections.abc import Sequence

import numpy as np

from comm_ops.control.group import Group
from comm_ops.devices import Communicator
from comm_ops.devices.memory import host_array

HOOK = "comm_ops_sim_window"
WORD_BYTES = 4
# A word's place is its window's number times this, plus its index there.
_PLACES = 2**40
_KIND_NAMES = ("window", "outbound window", "status window")
_PAGE_WORDS = mmap.PAGESIZE // WORD_BYTES


class WindowWords:
    def __init__(
        self, library: ctypes.CDLL, communicators: Sequence[Communicator], group: Group
    ) -> None:
        """`library` links the simulator. `group` has the ranks of all the communicators."""
        self._group, self._own = group, group.members[group.rank]
        find = library[HOOK]
        find.restype = ctypes.c_void_p
        self._copies: dict[tuple[int, int], np.ndarray] = {}
        for (place, each), kind in itertools.product(
            enumerate(communicators), range(len(_KIND_NAMES))
        ):
            for rank, member in enumerate(each.members):
                size = ctypes.c_uint64()
                address = find(each.name.encode(), rank, kind, ctypes.byref(size))
                words = host_array(address, size.value).view(np.uint32)
                self._copies[member, place * len(_KIND_NAMES) + kind] = words

    def nonzero(self) -> tuple[np.ndarray, np.ndarray]:
        """The places and values of this rank's words that are not zero."""
        found = []
        for (member, window), words in self._copies.items():
            if member == self._own:
                pages = _touched_pages(words)
                rows, columns = np.nonzero(words.reshape(-1, _PAGE_WORDS)[pages])
                found.append(window * _PLACES + pages[rows] * _PAGE_WORDS + columns)
        places = np.concatenate(found)
        return places, self.read(places)

    def read(self, places: np.ndarray) -> np.ndarray:
        values = np.zeros(places.shape, np.uint32)
        for window in np.unique(places // _PLACES).tolist():
            inside = places // _PLACES == window
            words = self._copies[self._own, window]
            values[inside] = words.take(places[inside] % _PLACES, mode="clip")
        return values

    def write(self, places: np.ndarray, values: np.ndarray) -> None:
        """Collective: each rank gives its own words, and all copies of them change."""
        everyone = self._group.all_gather([places.tolist(), values.tolist()])
        for member, (theirs, numbers) in zip(self._group.members, everyone, strict=True):
            for place, number in zip(theirs, numbers, strict=True):
                words = self._copies.get((member, place // _PLACES))
                if words is not None:
                    words[place % _PLACES] = number

    def describe(self, place: int) -> str:
        kind = _KIND_NAMES[place // _PLACES % len(_KIND_NAMES)]
        return f"byte {place % _PLACES * WORD_BYTES} of rank {self._own}'s {kind}"


def _touched_pages(words: np.ndarray) -> np.ndarray:
    """A window is mostly untouched, and reading all of it after every call would be slow."""
    resident = np.zeros(words.size // _PAGE_WORDS, np.uint8)
    start, flags = (ctypes.c_void_p(each.ctypes.data) for each in (words, resident))
    if ctypes.CDLL(None, use_errno=True).mincore(start, ctypes.c_size_t(words.nbytes), flags):
        raise OSError(ctypes.get_errno(), "mincore failed on a simulated window")
    return np.flatnonzero(resident & 1)
