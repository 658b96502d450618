"""Reads back a declared input that the C function takes by value: as a scalar or an array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from comm_ops.abi.library import DEVICE_TO_HOST, Acl
from comm_ops.declaration.dtypes import DTYPES

if TYPE_CHECKING:
    from comm_ops.abi.arguments import TensorArgument

_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
# The dtypes whose every value each kind of array can hold. CANN passes uint64 as its bits.
ARRAY_DTYPES = {
    "aclIntArray*": _INTEGERS,
    "aclFloatArray*": ("float32",),
    "aclBoolArray*": ("bool",),
}


def read_elements(acl: Acl, tensor: TensorArgument, strides: tuple[int, ...]) -> Any:
    """The view's elements in row-major order, as a numpy array of raw bytes for each."""
    import numpy as np

    size = DTYPES[tensor.dtype].itemsize
    if 0 in tensor.shape:
        return np.empty(0, f"V{size}")
    last = sum((length - 1) * step for length, step in zip(tensor.shape, strides, strict=True))
    memory = np.empty(last + 1, f"V{size}")
    # Work on a stream may still be writing them.
    acl.call("aclrtSynchronizeDevice")
    start = tensor.address + tensor.offset * size
    acl.call("aclrtMemcpy", memory.ctypes.data, memory.nbytes, start, memory.nbytes, DEVICE_TO_HOST)
    view = np.lib.stride_tricks.as_strided(memory, tensor.shape, [step * size for step in strides])
    return view.flatten()
