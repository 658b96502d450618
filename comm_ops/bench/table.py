"""The table, printed a row at a time. As in nccl-tests, all other lines start with #."""

import statistics

from comm_ops.bench.points import format_choice
from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY, UNFUSED, BenchResult, Row
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.shapes import format_shape

Column = tuple[str, str, int, str]
"""Its name, unit, width and text."""


def heading(result: BenchResult, first: Row) -> list[str]:
    pinning = "pinned" if result.pinned else "not pinned"
    return [
        f"# {result.op} ({result.impl}) on {result.device}: {result.world_size} rank(s), "
        f"{result.threads} thread(s) each, {pinning}",
        *(f"# {name}: {value}" for name, value in result.machine.items()),
        f"# page offsets (inputs/outputs): {' '.join(first.placed)}",
        "# From `median` on, times are those of the slowest rank.",
        *column_names(result, first),
    ]


def column_names(result: BenchResult, row: Row) -> list[str]:
    columns = _columns(result, row)
    return [
        "#",
        "#" + " ".join(name.rjust(width) for name, _, width, _ in columns),
        "#" + " ".join(unit.rjust(width) for _, unit, width, _ in columns).rstrip(),
    ]


def lines_of(result: BenchResult, index: int) -> list[str]:
    """A row, after the names of its columns if the row before it had other contenders."""
    row = result.rows[index]
    if index == 0:
        return [*heading(result, row), line(result, row)]
    same = row.timings.keys() == result.rows[index - 1].timings.keys()
    return [*([] if same else column_names(result, row)), line(result, row)]


def line(result: BenchResult, row: Row) -> str:
    return " " + " ".join(text.rjust(width) for _, _, width, text in _columns(result, row))


def footer(result: BenchResult) -> list[str]:
    timings = [timing for row in result.rows for timing in row.timings.values()]
    if all(timing.wrong is None for timing in timings):
        verdict = "not checked"
    else:
        verdict = f"{result.wrong} {'FAILED' if result.wrong else 'OK'}"
    return [
        f"# Out of bounds values : {verdict}",
        f"# Avg bus bandwidth    : {statistics.fmean(row.busbw for row in result.rows):.2f}",
    ]


def _columns(result: BenchResult, row: Row) -> list[Column]:
    fused = row.timings[FUSED]
    columns = [
        ("size", "(B)", 10, str(row.size)),
        ("count", "(elements)", 10, str(row.count)),
        ("type", "", 5, DTYPES[row.dtype].short),
        ("redop", "", 5, result.redop),
        ("root", "", 4, "-1"),
        ("time", "(us)", 8, _time(fused.time)),
        ("algbw", "(GB/s)", 6, f"{row.algbw:.2f}"),
        ("busbw", "(GB/s)", 6, f"{row.busbw:.2f}"),
        ("#wrong", "", 6, "N/A" if fused.wrong is None else str(fused.wrong)),
        ("shape", "", 14, format_shape(row.shape)),
        *((name, "", max(12, len(name)), format_choice(v)) for name, v in row.choices.items()),
        *([("timed", "", 5, row.timed)] if row.timed else []),
        ("median", "(us)", 8, _time(fused.median)),
        ("p99", "(us)", 8, _time(fused.p99)),
    ]
    others = [name for name in (ORDINARY, *UNFUSED, COMPUTE) if name in row.timings]
    others += [name for name in row.timings if name not in (FUSED, *others)]
    for name in others:
        columns.append((name, "(us)", max(8, len(name)), _time(row.timings[name].median)))
    if row.exposed is not None:
        columns.append(("exposed", "(us)", 8, _time(row.exposed)))
    if row.speed_up is not None:
        columns.append(("speed-up", "", 8, f"{row.speed_up:.2f}x"))
    # These come last, since scripts read the others by position.
    return columns + _placement_columns(row) if len(row.placed) > 1 else columns


def _placement_columns(row: Row) -> list[Column]:
    columns = _worst_columns(row, FUSED, "worst")
    if ORDINARY in row.timings:
        columns += _worst_columns(row, ORDINARY, "ord-worst")
    if least := row.least_speed_up:
        columns += [("least", "", 7, f"{least[0]:.2f}x"), _place_column(row, "least", least[1])]
    return columns


def _worst_columns(row: Row, name: str, title: str) -> list[Column]:
    time, placement = row.worst(name)
    return [(title, "(us)", max(8, len(title)), _time(time)), _place_column(row, title, placement)]


def _place_column(row: Row, title: str, placement: str) -> Column:
    name = f"{title}-at"
    return name, "", max(map(len, [name, *row.placed])), placement


def _time(microseconds: float) -> str:
    digits = 2 if abs(microseconds) < 100 else 1 if abs(microseconds) < 10_000 else 0
    return f"{microseconds:.{digits}f}"
