"""The shapes of a sweep, and the bytes and bandwidths that nccl-tests would give for each."""

import math

from comm_ops.bench.settings import BenchSettings
from comm_ops.cases.case import Case
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.errors import UsageError

DEFAULT_MIN_BYTES = 8 << 10
DEFAULT_MAX_BYTES = 8 << 20
DEFAULT_FACTOR = 4
MOST_SIZES = 4096


def case_of(operator: Operator, shape: Shape, dtype: str) -> Case:
    """No optional input, and exactly summable data: one wrong term shows however long the sum."""
    absent = tuple(each.name for each in operator.inputs if each.optional)
    return Case(op=operator.name, level="l1", shape=shape, dtype=dtype, data="exact", absent=absent)


def message_elements(operator: Operator, shape: Shape, ranks: int) -> int:
    """The whole array of the collective: what is gathered, or what one rank contributes."""
    carried = next((each for each in operator.outputs if each.moved), operator.outputs[0])
    elements = math.prod(carried.rule.shape(operator.sizes_of(shape, ranks)))
    return elements * ranks if operator.collective == "reduce_scatter" else elements


def bus_factor(operator: Operator, ranks: int) -> float:
    """busbw over algbw: the share of the array that crosses one rank's link."""
    if operator.collective is None:
        return 1.0
    return (2 if operator.collective == "all_reduce" else 1) * (ranks - 1) / ranks


def chosen_dtypes(operator: Operator, settings: BenchSettings) -> tuple[str, ...]:
    if settings.datatype == "all":
        return operator.dtypes
    if settings.datatype not in (None, *operator.dtypes):
        takes = ", ".join(operator.dtypes)
        raise UsageError(f"{operator.name} takes {takes}, not {settings.datatype}")
    return (settings.datatype or operator.dtypes[0],)


def chosen_shapes(
    operator: Operator, settings: BenchSettings, dtype: str, ranks: int
) -> list[Shape]:
    for shape in settings.shapes:
        if 0 in shape or message_elements(operator, shape, ranks) == 0:
            raise UsageError(f"--shape {format_shape(shape)} is empty, so there is nothing to time")
    sweep = (settings.min_bytes, settings.max_bytes, settings.step_bytes, settings.step_factor)
    if settings.shapes and not any(sweep):
        return list(dict.fromkeys(settings.shapes))
    maker, shapes = ShapeMaker(operator, [ranks]), []
    for _, *rest in settings.shapes or [maker.sample()]:
        least = maker.fit((1, *rest))
        least_bytes = message_elements(operator, least, ranks) * DTYPES[dtype].itemsize
        for size in _byte_counts(settings):
            shapes.append((max(size // least_bytes, 1) * least[0], *least[1:]))
    return list(dict.fromkeys(shapes))


def _byte_counts(settings: BenchSettings) -> list[int]:
    first = settings.min_bytes or min(DEFAULT_MIN_BYTES, settings.max_bytes or DEFAULT_MIN_BYTES)
    last = settings.max_bytes or max(DEFAULT_MAX_BYTES, first)
    if first > last:
        raise UsageError(f"-b is {first} bytes, which is more than -e, {last}")
    if settings.step_bytes:
        counts = range(first, last + 1, settings.step_bytes)
        if len(counts) > MOST_SIZES:
            raise UsageError(
                f"-i {settings.step_bytes} gives {len(counts)} sizes; take a larger step"
            )
        return list(counts)
    factor = settings.step_factor or DEFAULT_FACTOR
    return [size for power in range(last.bit_length()) if (size := first * factor**power) <= last]
