"""Says why a breakpoint was not hit, or why a kernel shows no variables."""

from __future__ import annotations

import gdb

from . import cores

_HOW_TO_BUILD = "Build a program with `comm-ops compile -g`, and a package with --debug."
_warned_of: set[str] = set()
_may_need_a_rank = False


def install(*, started_by_gdb: bool) -> None:
    global _may_need_a_rank
    _may_need_a_rank = started_by_gdb
    gdb.events.stop.connect(_on_stop)
    gdb.events.exited.connect(_on_exit)


def _on_stop(event: gdb.StopEvent) -> None:
    global _may_need_a_rank
    _may_need_a_rank = False
    frame = cores.operator_frame() if cores.focused_core() else None
    if frame is None:
        return
    source = frame.find_sal().symtab
    # GCC records its flags, and the last one of a kind counts.
    levels = [flag for flag in (source.producer or "").split() if flag in ("-g", "-g1")]
    binary = source.objfile.filename or ""
    if levels[-1:] == ["-g1"] and binary not in _warned_of:
        _warned_of.add(binary)
        print(f"This kernel was built without its variables and tensors. {_HOW_TO_BUILD}")


def _on_exit(event: gdb.ExitedEvent) -> None:
    breakpoints = [each for each in gdb.breakpoints() if each.visible]
    for each in breakpoints:
        if each.pending:
            print(
                f"Breakpoint {each.number} ({each.location}) matched no code. Check the name. "
                + _HOW_TO_BUILD
            )
    if _may_need_a_rank and not all(each.pending for each in breakpoints):
        print(
            "No breakpoint was hit. If the program starts a process for each rank, "
            "choose one: comm-ops debug --rank R -- PROGRAM"
        )
