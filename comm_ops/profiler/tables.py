"""op_summary and op_statistic, under the column names of msprof."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from comm_ops.profiler.recording import Activity, Span, Timeline

SUMMARY_COLUMNS = (
    *("Device_id", "Task ID", "Stream ID", "Op Name", "OP Type", "Task Type"),
    *("Task Start Time(us)", "Task Duration(us)", "Task Wait Time(us)", "Block Num"),
    *("Input Shapes", "Input Data Types", "Input Formats"),
    *("Output Shapes", "Output Data Types", "Output Formats"),
)
STATISTIC_COLUMNS = (
    *("Device_id", "OP Type", "Core Type", "Count"),
    *("Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)", "Ratio(%)"),
)
_NOT_KNOWN = "N/A"
_VENDOR_DTYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "DT_BF16"}


def render_op_summary(timelines: Sequence[Timeline]) -> str:
    """One row for each kernel that ran."""
    return _csv(SUMMARY_COLUMNS, (row for timeline in timelines for row in _tasks(timeline)))


def render_op_statistic(timelines: Sequence[Timeline]) -> str:
    """One row for each rank and operator, the costliest first."""
    durations: dict[tuple[int, str, str], list[int]] = defaultdict(list)
    rank_totals: dict[int, int] = defaultdict(int)
    for timeline in timelines:
        for span in timeline.of(Activity.KERNEL):
            durations[timeline.rank, span.name, _core_type(timeline)].append(span.end - span.start)
            rank_totals[timeline.rank] += span.end - span.start
    rows = []
    for key, times in sorted(durations.items(), key=lambda item: (item[0][0], -sum(item[1]))):
        total = sum(times)
        figures = map(_microseconds, (total, min(times), total // len(times), max(times)))
        rows.append([*key, len(times), *figures, f"{100 * total / (rank_totals[key[0]] or 1):.3f}"])
    return _csv(STATISTIC_COLUMNS, rows)


def _tasks(timeline: Timeline) -> Iterator[list[object]]:
    streams: dict[int, int] = {}
    previous: Span | None = None
    for task, span in enumerate(timeline.of(Activity.KERNEL)):
        operands = json.loads(span.operands or "{}")
        idle = max(span.start - previous.end, 0) if previous else 0
        previous = span
        yield [
            timeline.rank,
            task,
            streams.setdefault(span.thread, len(streams)),
            span.name if span.name.startswith("Hccl") else f"aclnn{span.name}",
            span.name,
            _core_type(timeline),
            *map(_microseconds, (span.start, span.end - span.start, idle)),
            operands.get("blocks", _NOT_KNOWN),
            *_tensor_cells(operands.get("inputs")),
            *_tensor_cells(operands.get("outputs")),
        ]


def _tensor_cells(tensors: list[list[str]] | None) -> list[str]:
    if not tensors:
        return [_NOT_KNOWN] * 3
    return [
        ";".join(shape.replace("scalar", "").replace("x", ",") for shape, _ in tensors),
        ";".join(_VENDOR_DTYPES.get(dtype, dtype.upper()) for _, dtype in tensors),
        ";".join("ND" for _ in tensors),
    ]


def _core_type(timeline: Timeline) -> str:
    """Never one of the chip's core types, so that no row passes for a hardware measurement."""
    return "SIMULATED" if timeline.simulated else "CPU"


def _microseconds(nanoseconds: int) -> str:
    # A float could not hold a date to the nanosecond.
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def _csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *rows])
    return text.getvalue()
