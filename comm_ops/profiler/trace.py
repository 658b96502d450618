"""The timelines in the JSON trace format, which Perfetto and chrome://tracing open."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from comm_ops.profiler.recording import Activity, Span, Timeline

TRACE_SCHEMA = 1
SIMULATED_NOTE = "simulated: the order and the bytes are right, but the times are not the chip's"

Event = dict[str, Any]


def render_trace(timelines: Sequence[Timeline]) -> str:
    origin = min(timeline.spans[0].start for timeline in timelines)
    events = ",\n".join(
        json.dumps(event, separators=(",", ":"))
        for process, timeline in enumerate(timelines, start=1)
        for event in _events(timeline, process, origin)
    )
    about = json.dumps({"schema": TRACE_SCHEMA, "origin_ns": origin})
    return f'{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":[\n{events}\n]}}\n'


def _events(timeline: Timeline, process: int, origin: int) -> Iterator[Event]:
    def describe(kind: str, row: int, **arguments: object) -> Event:
        return {"ph": "M", "name": kind, "pid": process, "tid": row, "args": arguments}

    title = f"rank {timeline.rank} ({timeline.process})"
    yield describe("process_name", 0, name=title + f", {SIMULATED_NOTE}" * timeline.simulated)
    yield describe("process_sort_index", 0, sort_index=process)
    for row, (label, spans) in enumerate(_rows(timeline), start=1):
        yield describe("thread_name", row, name=label)
        yield describe("thread_sort_index", row, sort_index=row)
        for span in spans:
            yield {
                "ph": "X",
                "name": _name(span),
                "cat": span.activity.name.lower(),
                "pid": process,
                "tid": row,
                "ts": (span.start - origin) / 1000,
                "dur": (span.end - span.start) / 1000,
                "args": json.loads(span.operands or "{}")
                | ({"bytes": span.size} if span.size else {}),
            }


def _name(span: Span) -> str:
    if span.activity == Activity.STAGE_ONE:
        return f"aclnn{span.name}GetWorkspaceSize"
    return f"aclnn{span.name}" if span.activity == Activity.STAGE_TWO else span.name


def _rows(timeline: Timeline) -> Iterator[tuple[str, list[Span]]]:
    """Threads first, then the parts of the simulated chip."""
    threads: dict[str, list[Span]] = defaultdict(list)
    tracks: dict[str, list[Span]] = defaultdict(list)
    for span in timeline.spans:
        (tracks[span.track] if span.track else threads[f"thread {span.thread}"]).append(span)
    by_number = sorted(tracks.items(), key=lambda item: _natural_order(item[0]))
    for label, spans in [*threads.items(), *by_number]:
        for lane in split_into_lanes(spans):
            yield label, lane


def _natural_order(label: str) -> tuple[bool, str]:
    """Cores in numerical order, after anything that is not a core."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(4), label)
    return padded != label, padded


def split_into_lanes(spans: Sequence[Span]) -> list[list[Span]]:
    """Viewers drop spans that cross on one row, so those go to further rows."""
    lanes: list[tuple[list[Span], list[int]]] = []
    for span in spans:
        for lane, open_ends in lanes:
            while open_ends and open_ends[-1] <= span.start:
                open_ends.pop()
            if not open_ends or span.end <= open_ends[-1]:
                lane.append(span)
                open_ends.append(span.end)
                break
        else:
            lanes.append(([span], [span.end]))
    return [lane for lane, _ in lanes]
