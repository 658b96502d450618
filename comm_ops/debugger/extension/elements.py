"""Device memory as numbers."""

from __future__ import annotations

import struct

_FORMATS = {
    "float16": "e",
    "bfloat16": "H",
    "float32": "f",
    "float64": "d",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
}
DTYPES = (*_FORMATS, "int4")
OTHER_NAMES = {"half": "float16", "float": "float32", "double": "float64", "int4b": "int4"}
_DIGITS = {"float16": 5, "bfloat16": 4, "float32": 9, "float64": 17}


def bits_of(dtype: str) -> int:
    return 4 if dtype == "int4" else 8 * struct.calcsize(_FORMATS[dtype])


def decode(dtype: str, content: bytes) -> list[float]:
    if dtype == "int4":
        return [(byte >> shift & 15 ^ 8) - 8 for byte in content for shift in (0, 4)]
    values = [value for (value,) in struct.iter_unpack(_FORMATS[dtype], content)]
    if dtype == "bfloat16":
        return [struct.unpack("f", struct.pack("I", bits << 16))[0] for bits in values]
    return values


def pick(dtype: str, content: bytes, index: int) -> float:
    if dtype == "int4":
        return decode(dtype, content[index // 2 : index // 2 + 1])[index % 2]
    size = bits_of(dtype) // 8
    return decode(dtype, content[index * size : (index + 1) * size])[0]


def spell(dtype: str, value: float) -> str:
    """With just the digits that tell neighbouring values of the dtype apart."""
    return f"{value:.{_DIGITS[dtype]}g}" if dtype in _DIGITS else str(value)
