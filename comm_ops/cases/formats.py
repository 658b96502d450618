"""The ranges and spacing of floating-point dtypes."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from comm_ops.declaration.dtypes import numpy_dtype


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


@functools.cache
def float_format(dtype: str) -> FloatFormat:
    facts: Any
    if dtype == "bfloat16":
        import ml_dtypes

        facts = ml_dtypes.finfo(ml_dtypes.bfloat16)
    else:
        facts = np.finfo(dtype)
    ends = (facts.max, facts.smallest_normal, facts.smallest_subnormal)
    return FloatFormat(facts.nmant + 1, *map(float, ends))


def rounded(values: np.ndarray, dtype: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        return values.astype(numpy_dtype(dtype))


def widened(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return values.astype(np.float64)


def bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")
