"""The bit patterns put in memory that an operator must not read, or must overwrite.

Each is a quiet NaN in float16 and bfloat16 and, doubled, in float32. Their payloads differ from
each other and from any NaN that arithmetic makes, so a wrong element tells where it came from.
"""

import numpy as np

from comm_ops.cases.rows import with_rows

OUTPUT = 0xFFE5
WORKSPACE = 0xFFD3
GUARD = 0xFFC9
STALE_INPUT = 0xFFDB
ALL = (OUTPUT, WORKSPACE, GUARD, STALE_INPUT)


def poison_bytes(pattern: int, count: int) -> np.ndarray:
    return np.full((count + 1) // 2, pattern, np.uint16).view(np.uint8)[:count]


def with_unwritten_rows(values: np.ndarray, rows: int) -> np.ndarray:
    """An output cut to so many rows, or with the rows put back that were dropped as unwritten."""
    if len(values) >= rows:
        return values[:rows]
    padded = with_rows(values, rows)
    raw = padded.reshape(-1).view(np.uint8)
    raw[values.nbytes :] = poison_bytes(OUTPUT, raw.size)[values.nbytes :]
    return padded


def holds_poison(values: np.ndarray, pattern: int) -> np.ndarray:
    width = max(values.itemsize, 2)
    word = poison_bytes(pattern, width).view(f"u{values.itemsize}")
    return np.isin(values.view(word.dtype), word)
