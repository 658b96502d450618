"""The ranges and spacing of floating-point dtypes."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from comm_ops.declaration.dtypes import DTYPES, FLOAT8_DTYPES, numpy_dtype


@dataclass(frozen=True)
class FloatFormat:
    digits: int
    """Bits of the significand, the hidden one included."""
    largest: float
    smallest_normal: float
    smallest_subnormal: float

    @property
    def roundoff(self) -> float:
        """The greatest relative error of rounding to nearest."""
        return 2.0**-self.digits

    @property
    def exact_limit(self) -> float:
        """Every integer up to this one is representable."""
        return 2.0**self.digits

    def ulp(self, values: np.ndarray) -> np.ndarray:
        """The spacing of representable numbers at each of `values`."""
        _, exponents = np.frexp(np.maximum(np.abs(values), self.smallest_normal))
        return np.ldexp(1.0, exponents - self.digits)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and greatest value of an integer dtype, or of bool."""
    if dtype == "bool":
        return 0, 1
    half = 2 ** (DTYPES[dtype].bits - 1)
    return (0, 2 * half - 1) if dtype.startswith("u") else (-half, half - 1)


@functools.cache
def float_format(dtype: str) -> FloatFormat:
    facts: Any
    if dtype in ("bfloat16", *FLOAT8_DTYPES):
        import ml_dtypes

        facts = ml_dtypes.finfo(numpy_dtype(dtype))
    else:
        facts = np.finfo(dtype)
    ends = (facts.max, facts.smallest_normal, facts.smallest_subnormal)
    return FloatFormat(facts.nmant + 1, *map(float, ends))


def rounded(values: np.ndarray, dtype: str) -> np.ndarray:
    """To nearest. An integer that does not fit wraps around."""
    with np.errstate(all="ignore"):
        if is_float(dtype) or dtype == "bool":
            return values.astype(numpy_dtype(dtype))
        whole = np.asarray(np.rint(values) if values.dtype.kind == "f" else values).astype(np.int64)
        return np.asarray((whole + 8) % 16 - 8 if dtype == "int4" else whole).astype(
            numpy_dtype(dtype)
        )


def widened(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return values.astype(np.float64)


def packed(values: np.ndarray) -> np.ndarray:
    """The bytes of int4 values: two in each, the first in the low half."""
    halves = np.append(values.ravel(), np.zeros(values.size % 2, np.int8)).view(np.uint8) & 15
    return halves[::2] | halves[1::2] << 4


def unpacked(raw: np.ndarray, count: int) -> np.ndarray:
    halves = np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4
    return halves.ravel()[:count]


def bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")
