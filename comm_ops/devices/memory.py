"""Device memory."""

import ctypes

import numpy as np

from comm_ops.abi.library import DEVICE_TO_HOST, HOST_TO_DEVICE, Acl


class Buffer:
    def __init__(self, acl: Acl, size: int, *, host_visible: bool) -> None:
        self._acl = acl
        self._host_visible = host_visible
        address = ctypes.c_void_p()
        # CANN refuses to allocate nothing.
        acl.call("aclrtMalloc", ctypes.byref(address), max(size, 1), 0)
        self.address = address.value or 0
        self.size = size

    def upload(self, array: np.ndarray, offset: int = 0) -> None:
        dense = np.ascontiguousarray(array)
        if count := self._span(offset, dense.nbytes):
            source = dense.ctypes.data
            self._acl.call(
                "aclrtMemcpy", self.address + offset, count, source, count, HOST_TO_DEVICE
            )

    def download(self, nbytes: int | None = None, offset: int = 0) -> np.ndarray:
        copy = np.empty(self._span(offset, nbytes), np.uint8)
        if count := copy.nbytes:
            source = self.address + offset
            self._acl.call("aclrtMemcpy", copy.ctypes.data, count, source, count, DEVICE_TO_HOST)
        return copy

    def fill(self, byte: int, offset: int = 0, nbytes: int | None = None) -> None:
        if count := self._span(offset, nbytes):
            self._acl.call("aclrtMemset", self.address + offset, count, byte, count)

    def view(self) -> np.ndarray | None:
        """The bytes in place until `free`, or None where the host cannot address them."""
        return host_array(self.address, self.size) if self._host_visible else None

    def free(self) -> None:
        address, self.address, self.size = self.address, 0, 0
        if address:
            self._acl.call("aclrtFree", address)

    def _span(self, offset: int, nbytes: int | None) -> int:
        count = self.size - offset if nbytes is None else nbytes
        if offset < 0 or count < 0 or offset + count > self.size:
            raise ValueError(f"{count} bytes at {offset} lie outside a buffer of {self.size}")
        return count


class _HostMemory:
    """What numpy needs to wrap an address. ctypes would keep one array type for each size."""

    def __init__(self, address: int, size: int) -> None:
        interface = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}
        self.__array_interface__ = interface


def host_array(address: int, size: int) -> np.ndarray:
    """The bytes at `address`, in place."""
    return np.asarray(_HostMemory(address, size)) if size else np.empty(0, np.uint8)
