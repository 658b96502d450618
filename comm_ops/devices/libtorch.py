"""The functions of torch's libraries, which the runtime is handed and so need not link."""

import ctypes
import functools


@functools.cache
def libtorch() -> ctypes.CDLL:
    """Symbols are also looked for in what it links: libtorch_cpu, and that library's OpenMP."""
    import torch

    return ctypes.CDLL(torch._C.__file__)


def address_of(name: str) -> int | None:
    """None if this torch lacks it."""
    return ctypes.cast(getattr(libtorch(), name, 0), ctypes.c_void_p).value
