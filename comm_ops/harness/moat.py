"""Pages of host memory that are left unmapped, so that any use of them shows afterwards."""

import ctypes
import functools
import mmap

import numpy as np

from comm_ops.devices.memory import host_array

PAGE = mmap.PAGESIZE

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_libc.mincore.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


def use_small_pages(address: int, nbytes: int) -> None:
    """A huge page would bring a moat's pages in with the tensor's. Both are whole pages."""
    _libc.madvise(address, nbytes, mmap.MADV_NOHUGEPAGE)


class Moat:
    """Whole pages of shared memory. Unlike a guard, it costs no memory and sees any value."""

    def __init__(self, address: int, nbytes: int) -> None:
        self._address, self._nbytes = address, nbytes
        _libc.madvise(address, nbytes, mmap.MADV_REMOVE)
        # Locked memory stays, and must not be taken for used.
        self._before = self._present()

    def used_pages(self) -> list[tuple[int, np.ndarray]]:
        """The address and bytes of each page that was read or written. It held zeros before."""
        pages = np.flatnonzero(self._present() & ~self._before)
        addresses = (self._address + PAGE * int(page) for page in pages)
        return [(address, host_array(address, PAGE)) for address in addresses]

    def _present(self) -> np.ndarray:
        present = np.zeros(self._nbytes // PAGE, np.uint8)
        _libc.mincore(self._address, self._nbytes, present.ctypes.data)
        return present & 1


@functools.cache
def moats_work() -> bool:
    """A sandbox may call every page present, or none, and then a moat would show nothing."""
    pages = np.frombuffer(mmap.mmap(-1, 2 * PAGE), np.uint8)
    pages[:] = 1
    moat = Moat(pages.ctypes.data, pages.size)
    pages[PAGE] = 1
    return [address for address, _ in moat.used_pages()] == [pages.ctypes.data + PAGE]
