"""Notices in a few nanoseconds that tensors' descriptions may have changed.

Asking torch for each tensor's address, shape and strides would double the time of a plan's launch.
So the runtime compares the objects that hold those facts with copies, byte for byte. No field is
interpreted: any difference only sends the launch the slow way, where torch is asked.
"""

import ctypes
from collections.abc import Sequence

import torch

CHANGED = -1
"""What commOpsRunWatchedCall returns, having run nothing."""

_WORD = ctypes.sizeof(ctypes.c_void_p)
# A TensorImpl or StorageImpl starts with its virtual table and its reference counts.
_COUNTED_HEADER = 2 * _WORD
# The sizes and strides of further axes lie outside the TensorImpl.
_MOST_AXES = 5

_size_of_block = ctypes.CDLL(None).malloc_usable_size
_size_of_block.argtypes, _size_of_block.restype = [ctypes.c_void_p], ctypes.c_size_t


class _Range(ctypes.Structure):
    _fields_ = [("address", ctypes.c_void_p), ("copy", ctypes.c_char_p), ("bytes", ctypes.c_uint64)]


class _WatchedCall(ctypes.Structure):
    _fields_ = [
        ("call", ctypes.c_void_p),
        ("watched", ctypes.POINTER(_Range)),
        ("count", ctypes.c_uint64),
    ]


def watched_call(call: ctypes.c_void_p, tensors: Sequence[torch.Tensor]) -> object:
    """The argument of commOpsRunWatchedCall. The caller keeps the call and the tensors alive."""
    if any(tensor.dim() > _MOST_AXES for tensor in tensors):
        return None
    spans = [span for tensor in tensors for span in _description(tensor)]
    ranges = (_Range * len(spans))(
        *(_Range(address, ctypes.string_at(address, size), size) for address, size in spans)
    )
    return ctypes.byref(_WatchedCall(call, ranges, len(ranges)))


def _description(tensor: torch.Tensor) -> list[tuple[int, int]]:
    """Addresses and lengths. Each holds the pointer that keeps the next alive."""
    blocks = (tensor._cdata, tensor.untyped_storage()._cdata)
    words = ctypes.c_size_t * (torch._C.TensorBase.__basicsize__ // _WORD)
    # torch.utils.swap_tensors gives the Python object another TensorImpl.
    pointer = id(tensor) + _WORD * list(words.from_address(id(tensor))).index(tensor._cdata)
    bodies = [(each + _COUNTED_HEADER, _size_of_block(each) - _COUNTED_HEADER) for each in blocks]
    return [(pointer, _WORD), *bodies]
