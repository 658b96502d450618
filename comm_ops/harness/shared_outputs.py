"""Checking that ranks hold identical bits in the outputs that they share."""

import zlib
from collections import Counter

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.formats import bits, is_float, widened
from comm_ops.cases.rows import with_rows
from comm_ops.control.group import Group
from comm_ops.harness.caller import Arrays
from comm_ops.results import Problem

CHUNK = 2**16


def differences_between_ranks(
    call: Call, outputs: Arrays, undefined: Arrays, group: Group
) -> list[Problem]:
    """Collective. The ranks that differ from most others get the problem."""
    problems = []
    # Moved outputs already match one golden bit for bit.
    for name in (each.name for each in call.on(0).outputs if each.shared and not each.moved):
        values = outputs.get(name)
        flat = np.empty(0) if values is None else values.reshape(-1)
        if values is not None and name in undefined:
            flat = with_rows(flat, undefined[name].size).copy()
            flat[undefined[name]] = 0
        own = [zlib.crc32(_chunk(flat, start).data) for start in range(0, flat.size, CHUNK)]
        checksums = [tuple(each) for each in group.all_gather(own)]
        if len(set(checksums)) == 1 or len(set(map(len, checksums))) > 1:
            continue  # Alike, or malformed on some rank, which that rank reports.
        assert values is not None
        usual = checksums.index(Counter(checksums).most_common(1)[0][0])
        chunks = zip(*checksums, strict=True)
        start = CHUNK * next(index for index, each in enumerate(chunks) if len(set(each)) > 1)
        mine = _chunk(flat, start)
        gathered = np.empty((group.size, mine.size), mine.dtype)
        group.all_gather_bytes(mine.view(np.uint8).data, gathered.reshape(-1).view(np.uint8).data)
        if checksums[group.rank] == checksums[usual]:
            continue
        text = f"call {call.number}: {name} must be identical on all ranks, but this one "
        text += f"differs from rank {group.members[usual]}"
        for at in np.flatnonzero(mine != gathered[usual])[:1]:
            index = [int(each) for each in np.unravel_index(start + at, values.shape)]
            here, there = widened(gathered[[group.rank, usual], at].view(values.dtype))
            text += f", first at {index}: {here:.9g} against {there:.9g}"
        problems.append(Problem("ranks_differ", text))
    return problems


def _chunk(flat: np.ndarray, start: int) -> np.ndarray:
    """Its bits, with every NaN made the same: a payload depends on the order of operands."""
    values = flat[start : start + CHUNK]
    words = bits(values)
    if is_float(values.dtype.name):
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(values), ~words.dtype.type(0), words)
    return words
