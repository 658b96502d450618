"""Hands torch's int8 product to the CPU kernels, where it is both exact and fast.

Depending on torch and the processor, torch._int_mm is a vector kernel, one whose 16-bit sums
saturate, or a scalar loop. Without it, the kernels multiply in float32.
"""

import ctypes
import functools
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from comm_ops.devices.libtorch import address_of, libtorch

EXACT_IN_FLOAT32 = 2**24 // 128**2
"""So many products of int8 add up exactly in float32, in any order."""
# On the probe's small matrices, a vector kernel takes about as long as float32 or less, and the
# scalar loop tens of times longer.
_MOST_TIMES_SLOWER = 4
_INT_MM_OPERATOR = "_ZN2at4_ops11_int_mm_out4callERKNS_6TensorES4_RS2_"

IntMm = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class TorchInt8Functions(ctypes.Structure):
    _fields_ = (
        ("int_mm", ctypes.c_void_p),
        ("int_mm_operator", ctypes.c_void_p),
        ("int8", ctypes.c_int32),
        ("int32", ctypes.c_int32),
    )


@functools.cache
def register_int8_gemm(runtime: ctypes.CDLL) -> None:
    """After register_gemm."""
    functions = ctypes.byref(torch_int8_functions()) if int_mm_serves() else None
    runtime.commOpsUseTorchInt8Gemm(functions)


def torch_int8_functions() -> TorchInt8Functions:
    return TorchInt8Functions(
        int_mm=address_of("aoti_torch_cpu__int_mm_out"),
        int_mm_operator=address_of(_INT_MM_OPERATOR),
        int8=libtorch().aoti_torch_dtype_int8(),
        int32=libtorch().aoti_torch_dtype_int32(),
    )


@functools.cache
def int_mm_serves() -> bool:
    """The two routes give the same integers, so a wrong guess at the speed costs only time."""
    try:
        return is_fast(torch._int_mm) and is_exact(torch._int_mm)
    except RuntimeError:
        return False


def is_fast(int_mm: IntMm) -> bool:
    a, b = (torch.from_numpy(np.ones(shape, np.int8)) for shape in ((32, 256), (256, 256)))

    def seconds(function: IntMm, *operands: Any) -> float:
        return min(timeit.repeat(lambda: function(*operands), number=1, repeat=3))

    return seconds(int_mm, a, b) < _MOST_TIMES_SLOWER * seconds(torch.mm, a.float(), b.float())


def is_exact(int_mm: IntMm) -> bool:
    return all(
        np.array_equal(int_mm(torch.from_numpy(a), torch.from_numpy(b)).numpy(), a @ b.astype(int))
        for a, b in _hard_operands()
    )


def _hard_operands() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sums that saturate 16 bits and pass 24, for one row and for many, in both layouts."""
    random, k = np.random.default_rng(0), 2 * EXACT_IN_FLOAT32 + 3
    a, b = (random.integers(-128, 128, shape, np.int8) for shape in ((17, k), (k, 19)))
    a[0], a[1], b[:, 0], b[:, 1] = 127, -128, 127, -128
    for rows in (a[:1], a):
        yield rows, b
        yield rows, np.asfortranarray(b)
