"""`ascend info ...`, with msDebug's columns."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import gdb

from . import cores, focus
from .commands import Parser, add_command, add_prefix, print_table
from .cores import Core, Launch


def install() -> None:
    add_prefix("ascend info", "Show the devices, cores, tasks, streams or blocks that are running.")
    add_command("ascend info devices", _devices)
    add_command("ascend info cores", _cores)
    add_command("ascend info tasks", _tasks)
    add_command("ascend info stream", _stream)
    add_command("ascend info blocks", _blocks)
    _CoreNumber("_core", "number")
    _CoreNumber("_block", "block")


class _CoreNumber(gdb.Function):
    """The focused core's CoreId ($_core()) or Block ($_block()); -1 outside a kernel."""

    def __init__(self, name: str, attribute: str) -> None:
        super().__init__(name)
        self._attribute = attribute

    def invoke(self) -> int:
        return getattr(cores.focused_core(), self._attribute, -1)


def _has_focus(launch: Launch) -> bool:
    return any(core.has_focus for core in launch.cores)


def _devices(words: list[str]) -> None:
    """List the devices of this process that run a kernel, and the cores it uses on each."""
    rows = []
    for launch in cores.running_launches():
        used = [[c.number for c in launch.cores if c.kind == kind] for kind in ("aic", "aiv")]
        masks = [hex(sum(1 << number for number in numbers)) for numbers in used]
        rows.append((_has_focus(launch), [launch.device, *map(len, used), *masks]))
    print_table(("Device", "Aic_Num", "Aiv_Num", "Aic_Mask", "Aiv_Mask"), rows)


def _tasks(words: list[str]) -> None:
    """List the running kernels."""
    rows = [
        (_has_focus(launch), [launch.device, launch.stream, launch.task, launch.kernel])
        for launch in cores.running_launches()
    ]
    print_table(("Device", "Stream", "Task", "Invocation"), rows)


def _stream(words: list[str]) -> None:
    """List the streams that run a kernel, and the kind of core it uses."""
    rows = []
    for launch in cores.running_launches():
        kinds = {core.kind for core in launch.cores}
        kind = kinds.pop() if len(kinds) == 1 else "mix"
        rows.append((_has_focus(launch), [launch.device, launch.stream, kind]))
    print_table(("Device", "Stream", "Type"), rows)


def _cores(words: list[str]) -> None:
    """List each core, why it stands where it does, and its line in the operator's source."""
    rows = []
    for core in _all_cores():
        launch = core.launch
        reason = core.activity
        if core.state == cores.RUNNING:
            reason = focus.stop_reasons.get(core.key, reason)
        pc, file, line = _place(core)
        ids = [core.number, core.kind, launch.device, launch.stream, launch.task, core.block]
        rows.append((core.has_focus, [*ids, pc, reason, os.path.basename(file), line or "NA"]))
    heading = ("CoreId", "Type", "Device", "Stream", "Task", "Block", "PC", "stop reason")
    print_table((*heading, "Filename", "Line"), rows)


def _blocks(words: list[str]) -> None:
    """List the blocks: ascend info blocks [-d]. -d adds the source line of each."""
    parser = Parser("ascend info blocks")
    parser.add_argument("-d", "--details", action="store_true")
    details = parser.parse_args(words).details
    everyone = _all_cores()
    rows = [
        (core.has_focus, [core.launch.device, core.launch.stream, core.launch.task, core.block])
        for core in everyone
    ]
    if len({core.kind for core in everyone}) == 1:
        print_table(("Device", "Stream", "Task", "Block"), rows)
    else:
        kinds = [(row[0], [*row[1], everyone[i].kind]) for i, row in enumerate(rows)]
        print_table(("Device", "Stream", "Task", "Block", "Type"), kinds)
    for core in everyone if details else ():
        _, file, line = _place(core)
        where = f"{file}:{line}\n    {_source_line(file, line)}" if line else core.activity
        print(f"Block {core.block} (device {core.launch.device}, {core}): {where}")


def _all_cores() -> list[Core]:
    return [core for launch in cores.running_launches() for core in launch.cores]


def _place(core: Core) -> tuple[str, str, int]:
    """The PC, file and line of the core's innermost frame in the operator's source."""
    if core.state not in (cores.NOT_STARTED, cores.FINISHED):
        with _looking_at(core):
            frame = cores.operator_frame()
            if frame is not None:
                place = frame.find_sal()
                return hex(frame.pc()), place.symtab.fullname(), place.line
    return "NA", "NA", 0


@contextlib.contextmanager
def _looking_at(core: Core) -> Iterator[None]:
    thread, frame = gdb.selected_thread(), gdb.selected_frame()
    core.thread.switch()
    try:
        yield
    finally:
        thread.switch()
        frame.select()


def _source_line(file: str, line: int) -> str:
    try:
        with open(file, encoding="utf-8", errors="replace") as source:
            return source.readlines()[line - 1].strip()
    except (OSError, IndexError):
        return "(the source is not here)"
