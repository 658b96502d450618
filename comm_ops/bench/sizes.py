"""The shapes and dtypes of a sweep."""

from comm_ops.bench.points import Choices, Point, case_of, chosen_choices
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.traffic import message_elements, traffic_of
from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.listed import listed_cases
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.errors import ShapeError, UsageError

DEFAULT_MIN_BYTES = 8 << 10
DEFAULT_MAX_BYTES = 8 << 20
DEFAULT_FACTOR = 4
MOST_SIZES = 4096


def chosen_points(operator: Operator, settings: BenchSettings, ranks: int) -> list[Point]:
    """Every choice gets the same shapes, so that their times can be compared."""
    every, points = chosen_choices(operator, settings.assignments), []
    for dtype in chosen_dtypes(operator, settings):
        shapes = chosen_shapes(operator, settings, dtype, ranks, every[0])
        points += [Point(shape, dtype, choices) for choices in every for shape in shapes]
    return points


def chosen_dtypes(operator: Operator, settings: BenchSettings) -> tuple[str, ...]:
    if settings.datatype == "all":
        return operator.dtypes
    if settings.datatype not in (None, *operator.dtypes):
        takes = ", ".join(operator.dtypes)
        raise UsageError(f"{operator.name} takes {takes}, not {settings.datatype}")
    return (settings.datatype or operator.dtypes[0],)


def chosen_shapes(
    operator: Operator, settings: BenchSettings, dtype: str, ranks: int, choices: Choices
) -> list[Shape]:
    for shape in settings.shapes:
        if 0 in shape:
            raise UsageError(f"--shape {format_shape(shape)} is empty, so there is nothing to time")
        _call(operator, Point(shape, dtype, choices), ranks).on(0)
    sweep = (settings.min_bytes, settings.max_bytes, settings.step_bytes, settings.step_factor)
    if settings.shapes and not any(sweep):
        return list(dict.fromkeys(settings.shapes))
    whole, shapes = whole_of(operator), []
    maker = ShapeMaker(whole, [ranks])
    # A baseline finds its sizes again, whichever params either run is limited to.
    usual = {name: value for name, value in choices.items() if name not in whole.params}
    for base in settings.shapes or [_sample(whole, maker, ranks)]:
        least = maker.fit((1, *base[1:]))
        try:
            least_bytes = _size(operator, Point(least, dtype, usual), ranks)
        except ShapeError:
            # It breaks a rule of the operator, so only multiples of the shape itself are safe.
            least, least_bytes = base, _size(operator, Point(base, dtype, usual), ranks)
        for size in _byte_counts(settings):
            shapes.append((max(size // least_bytes, 1) * least[0], *least[1:]))
    return list(dict.fromkeys(shapes))


def _sample(whole: Operator, maker: ShapeMaker, ranks: int) -> Shape:
    """A scenario's shape suits the rank count, as an expert count must."""
    return listed_cases(whole, ranks, "l0", None)[0].shape if whole.scenarios else maker.sample()


def _call(operator: Operator, point: Point, ranks: int) -> Call:
    return calls_of(operator, case_of(operator, point), tuple(range(ranks)))[0]


def _size(operator: Operator, point: Point, ranks: int) -> int:
    """That of the operator's own step."""
    call = _call(operator, point, ranks)
    call.on(0)
    step = call.steps[-1]
    elements = [message_elements(step, rank) for rank in step.distinct_ranks]
    return max(traffic_of([step], [elements]).size, 1)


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
