"""Reads the files that native/runtime/recorder.cpp writes, one pair for each process."""

import enum
import json
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from comm_ops.errors import UsageError

FOLDER_VARIABLE = "COMM_OPS_PROFILE_DIR"
FORMAT = 1
_RECORD = struct.Struct("=QQQIIIIiB?H")


class Activity(enum.IntEnum):
    STAGE_ONE = 0
    STAGE_TWO = 1
    KERNEL = 2
    COMMUNICATION = 3
    WAIT = 4
    COMPUTE = 5


class Span(NamedTuple):
    activity: Activity
    name: str
    start: int  # nanoseconds since 1970, so that hosts line up as well as their clocks do
    end: int
    size: int = 0  # bytes
    thread: int = 0
    track: str = ""  # a part of the simulated chip; empty for the thread's own row
    operands: str = ""  # of a kernel, as JSON


@dataclass
class Timeline:
    """One device of one process."""

    rank: int
    """In the first communicator that the device joined; without one, the device's number."""
    rank_count: int = 1
    process: str = ""
    simulated: bool = False
    truncated: bool = False
    spans: list[Span] = field(default_factory=list)
    """By start; a span comes before those inside it."""

    def of(self, activity: Activity) -> list[Span]:
        return [span for span in self.spans if span.activity == activity]


def read_recordings(folder: Path) -> list[Timeline]:
    """By rank. A command that starts several jobs has a timeline for each rank of each."""
    timelines = [each for notes in folder.glob("*.jsonl") for each in _read_process(notes)]
    return sorted(timelines, key=lambda timeline: (timeline.rank, timeline.spans[0].start))


def _read_process(notes_file: Path) -> list[Timeline]:
    # A killed process may leave half a line at the end, or none at all.
    lines = notes_file.read_text(errors="replace").split("\n")[:-1]
    if not lines:
        return []
    header, *notes = map(json.loads, lines)
    if header.get("format") != FORMAT:
        raise UsageError(
            f"{notes_file} has format {header.get('format')}, not {FORMAT}: "
            "the command ran another version of comm-ops"
        )
    texts = ["", *(note["text"] for note in notes if "text" in note)]
    epoch = header["epoch_ns"]
    data = notes_file.with_suffix(".spans").read_bytes()
    timelines: dict[int, Timeline] = {}
    for record in _RECORD.iter_unpack(data[: len(data) - len(data) % _RECORD.size]):
        start, end, size, name, track, operands, thread, device, kind, simulated, complete = record
        if not complete:
            break
        if device not in timelines:
            timelines[device] = _new_timeline(header, notes, device)
        timelines[device].simulated |= simulated
        times = (epoch + start, epoch + end)
        timelines[device].spans.append(
            Span(Activity(kind), texts[name], *times, size, thread, texts[track], texts[operands])
        )
    for device, timeline in timelines.items():
        _name_rank(timeline, [note for note in notes if "device" in note], device)
        timeline.spans.sort(key=lambda span: (span.start, -span.end, span.activity))
    return list(timelines.values())


def _new_timeline(header: dict[str, Any], notes: list[dict[str, Any]], device: int) -> Timeline:
    return Timeline(
        rank=max(device, 0),
        process=f"{header['host']}, pid {header['pid']}",
        truncated=any("truncated" in note for note in notes),
    )


def _name_rank(timeline: Timeline, joined: list[dict[str, Any]], device: int) -> None:
    own = [note for note in joined if note["device"] == device]
    # PyTorch calls all run on device 0, whichever device was current when the group was made.
    if notes := own or (joined if timeline.of(Activity.COMMUNICATION) else []):
        timeline.rank, timeline.rank_count = notes[0]["rank"], notes[0]["ranks"]
