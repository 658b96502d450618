"""Device memory as numbers."""

from __future__ import annotations

import struct

FORMATS = {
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
_DIGITS = {"float16": 5, "bfloat16": 4, "float32": 9, "float64": 17}


def size_of(dtype: str) -> int:
    return struct.calcsize(FORMATS[dtype])


def decode(dtype: str, content: bytes) -> list[float]:
    values = [value for (value,) in struct.iter_unpack(FORMATS[dtype], content)]
    if dtype == "bfloat16":
        return [struct.unpack("f", struct.pack("I", bits << 16))[0] for bits in values]
    return values


def spell(dtype: str, value: float) -> str:
    """With just the digits that tell neighbouring values of the dtype apart."""
    return f"{value:.{_DIGITS[dtype]}g}" if dtype in _DIGITS else str(value)
