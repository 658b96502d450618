"""Element types, by their numpy names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from comm_ops.errors import UsageError, unknown_name

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class DType:
    name: str
    short: str
    itemsize: int
    """Of an element in a numpy array. On a device, two of int4 share a byte."""
    acl_name: str
    acl_code: int

    @property
    def bits(self) -> int:
        return 4 if self.name == "int4" else 8 * self.itemsize

    def nbytes(self, elements: int) -> int:
        """What so many take on a device."""
        return (elements * self.bits + 7) // 8


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float16", "fp16", 2, "ACL_FLOAT16", 1),
        DType("bfloat16", "bf16", 2, "ACL_BF16", 27),
        DType("float32", "fp32", 4, "ACL_FLOAT", 0),
        DType("float64", "fp64", 8, "ACL_DOUBLE", 11),
        DType("int8", "int8", 1, "ACL_INT8", 2),
        DType("int16", "int16", 2, "ACL_INT16", 6),
        DType("int32", "int32", 4, "ACL_INT32", 3),
        DType("int64", "int64", 8, "ACL_INT64", 9),
        DType("uint8", "uint8", 1, "ACL_UINT8", 4),
        DType("uint16", "uint16", 2, "ACL_UINT16", 7),
        DType("uint32", "uint32", 4, "ACL_UINT32", 8),
        DType("uint64", "uint64", 8, "ACL_UINT64", 10),
        DType("bool", "bool", 1, "ACL_BOOL", 12),
        DType("int4", "int4", 1, "ACL_INT4", 29),
        DType("float8_e4m3fn", "fp8e4m3", 1, "ACL_FLOAT8_E4M3FN", 36),
        DType("float8_e5m2", "fp8e5m2", 1, "ACL_FLOAT8_E5M2", 35),
        DType("float8_e8m0fnu", "fp8e8m0", 1, "ACL_FLOAT8_E8M0", 37),
    )
}
FLOAT_DTYPES = ("float16", "bfloat16", "float32")
FLOAT8_DTYPES = ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")

_SPELLINGS = {
    **{name: name for name in DTYPES},
    **{dtype.short: name for name, dtype in DTYPES.items()},
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "float8_e8m0": "float8_e8m0fnu",
}


def canonical_dtype(text: str) -> str:
    """`fp16`, `FLOAT16`, `half` and `torch.float16` are all `float16`."""
    spelling = text.strip().lower().removeprefix("torch.")
    if spelling not in _SPELLINGS:
        raise UsageError(unknown_name("dtype", text, DTYPES))
    return _SPELLINGS[spelling]


def numpy_dtype(name: str) -> np.dtype[Any]:
    # Imported here because supervisors read declarations and must stay small.
    import numpy as np

    if name not in ("bfloat16", *FLOAT8_DTYPES):
        return np.dtype("int8" if name == "int4" else name)
    # Importing this can take longer than all the rest of a rank's start.
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))
