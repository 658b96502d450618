"""The bit patterns put in memory that an operator must not read, or must overwrite.

Each is a quiet NaN in float16 and bfloat16 and, doubled, in float32. Their payloads differ from
each other and from any NaN that arithmetic makes, so a wrong element tells where it came from.

Guards must also show a store, so theirs vary: a seed picks the bytes, position by position.
"""

import functools
import random

import numpy as np

from comm_ops.cases.formats import is_float
from comm_ops.cases.rows import with_rows

OUTPUT = 0xFFE5
WORKSPACE = 0xFFD3
GUARD = 0xFFC9
"""Stands for all of the NaNs that lie beside inputs."""
STALE_INPUT = 0xFFDB
ALL = (OUTPUT, WORKSPACE, GUARD, STALE_INPUT)

_QUIET = 0x40
# Beside an input, each 16 bits are one of these low bytes under one of the high bytes below.
_LOW_BYTES = bytes(
    low for low in range(0x82, 0xA0) if 0xFF00 | _QUIET | low not in (WORKSPACE, STALE_INPUT)
)
# A signalling NaN, which any arithmetic changes, and huge numbers for a max or min that skips NaN.
_HIGH_BYTES = (0xFF, 0x7E, 0xFE)
_HIGH_BYTES_OF_HALVES = (0xFD, 0x7A, 0xFA)
# With or without the sign bit, these make small finite numbers, and no poison has any of them.
_BYTES_BESIDE_OUTPUTS = bytes(range(0x21, 0x3F))
# A prime, so that a guard matches no copy of itself that is whole vectors or pages away.
_PERIOD = 8191


def poison_bytes(pattern: int, count: int) -> np.ndarray:
    return np.full((count + 1) // 2, pattern, np.uint16).view(np.uint8)[:count]


def beside_input(dtype: np.dtype, count: int, seed: int, call: int) -> np.ndarray:
    """Elements that spoil what is computed from them, as rows of bytes, the nearest first."""
    highs = _HIGH_BYTES_OF_HALVES if dtype == np.float16 else _HIGH_BYTES
    count_of_words = count if dtype.itemsize > 1 else (count + 1) // 2
    words = np.empty((count_of_words, max(dtype.itemsize // 2, 1), 2), np.uint8)
    words[..., 0] = _drawn(_LOW_BYTES, count_of_words, seed)[:, None]
    for place in range(len(highs)):
        words[place :: len(highs), :, 1] = highs[(place + call) % len(highs)]
    # In 8 bits, it is the high byte that is a NaN, or a large positive integer.
    if dtype.itemsize == 1 and (is_float(dtype.name) or highs[call % len(highs)] < 0x80):
        words = words[..., ::-1]
    return words.reshape(-1, dtype.itemsize)[:count]


def beside_output(dtype: np.dtype, count: int, seed: int, call: int) -> np.ndarray:
    """The same for elements that any sum, product or copy changes. A NaN would absorb it."""
    elements = _drawn(_BYTES_BESIDE_OUTPUTS, count * dtype.itemsize, seed).reshape(
        count, dtype.itemsize
    )
    elements[call % 2 :: 2] |= 0x80
    return elements


def with_unwritten_rows(values: np.ndarray, rows: int) -> np.ndarray:
    """An output cut to so many rows, or with the rows put back that were dropped as unwritten."""
    if len(values) >= rows:
        return values[:rows]
    padded = with_rows(values, rows)
    raw = padded.reshape(-1).view(np.uint8)
    raw[values.nbytes :] = poison_bytes(OUTPUT, raw.size)[values.nbytes :]
    return padded


def holds_poison(values: np.ndarray, pattern: int) -> np.ndarray:
    words = _guard_words(values.dtype) if pattern == GUARD else _repeated([pattern], values.dtype)
    return np.isin(values.view(words.dtype), words)


@functools.cache
def _guard_words(dtype: np.dtype) -> np.ndarray:
    """For a float only the NaNs, as they lie or made quiet, since data may be huge too."""
    highs = _HIGH_BYTES_OF_HALVES if dtype == np.float16 else _HIGH_BYTES
    floats = is_float(dtype.name)
    halves = [high << 8 | low for high in highs[: 1 if floats else None] for low in _LOW_BYTES]
    words = _repeated(halves, dtype)
    if not floats or dtype.itemsize == 1:
        return np.append(words, _repeated([GUARD], dtype))
    quiet = 0x200 if dtype == np.float16 else _QUIET << 8 * (dtype.itemsize - 2)
    return np.concatenate([words, words | words.dtype.type(quiet), _repeated([GUARD], dtype)])


def _repeated(halves: list[int], dtype: np.dtype) -> np.ndarray:
    """The bits of the elements that memory filled with each of `halves` holds."""
    filled = np.repeat(np.array(halves, np.uint16), max(dtype.itemsize // 2, 1))
    return filled.view(f"u{dtype.itemsize}")


def _drawn(choices: bytes, count: int, seed: int) -> np.ndarray:
    start = seed % _PERIOD
    return np.resize(_two_periods(choices)[start : start + _PERIOD], count)


@functools.cache
def _two_periods(choices: bytes) -> np.ndarray:
    return np.tile(np.array(random.Random(0).choices(choices, k=_PERIOD), np.uint8), 2)
