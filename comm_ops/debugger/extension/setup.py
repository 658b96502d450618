"""Sets gdb up for the simulator."""

from __future__ import annotations

import os
import signal

import gdb

from . import backtraces, cores, focus, hints, info, matrices, memory, tensors, vocabulary
from .commands import add_prefix
from .program import Program

_SETTINGS = (
    "set breakpoint pending on",  # The operator's library may load later.
    "set confirm off",
    "set pagination off",
    "set print thread-events off",  # Every core is a thread.
    "set print inferior-events off",
    "set print elements 64",
    # A supervisor sends these to get a rank's stack, and to end it after another's crash.
    f"handle SIG{signal.SIGRTMIN + 6} nostop noprint pass",
    "handle SIGSTOP nostop noprint nopass",
    "set exec-file-mismatch off",
    "set debuginfod enabled off",
)


def install(descriptor: int, pid: int | None, native_folder: str, cache_folder: str) -> None:
    """`pid` is the rank to attach to, or None when gdb starts the program itself."""
    for setting in _SETTINGS:
        try:
            gdb.execute(setting)
        except gdb.error:
            continue  # An older gdb has no such feature to turn off.
    gdb.prompt_hook = lambda current: "(comm-ops) "
    cores.foreign_folders += [native_folder, cache_folder]
    _step_over_the_simulator(native_folder)
    add_prefix("ascend", "Look at the simulated chip, as msDebug does.")
    for part in (backtraces, focus, info, memory, matrices, tensors, vocabulary):
        part.install()
    hints.install(started_by_gdb=pid is None)
    program = Program(descriptor)
    if pid is not None:
        program.attach(pid)


def _step_over_the_simulator(native_folder: str) -> None:
    """`step` enters the operator's functions only. By file, as kernels use AscendC's namespace."""
    gdb.execute("skip -rfunction ^(std|__gnu_cxx|comm_ops)::", to_string=True)
    for folder, _, files in os.walk(native_folder):
        if files:
            tail = os.path.relpath(folder, os.path.dirname(native_folder))
            gdb.execute(f"skip -gfile {tail}/*", to_string=True)
