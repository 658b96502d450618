"""Runs a command with recording on, and exports the result in msprof's folder layout."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.errors import EXIT_USAGE, UsageError
from comm_ops.files import write_atomically
from comm_ops.job.processes import end_with_parent
from comm_ops.profiler.recording import FOLDER_VARIABLE, Timeline, read_recordings
from comm_ops.profiler.summary import render_summary
from comm_ops.profiler.tables import render_op_statistic, render_op_summary
from comm_ops.profiler.trace import render_trace


def profile_command(command: Sequence[str], output: Path) -> int:
    """Returns the command's status. What it recorded is exported even if it failed."""
    stamp = time.strftime("%Y%m%d%H%M%S")
    folder = _new_folder(output, stamp)
    recordings = folder / "recording"
    recordings.mkdir()
    try:
        status = run_command(command, {**os.environ, FOLDER_VARIABLE: str(recordings.resolve())})
        timelines = read_recordings(recordings)
        if timelines:
            _export(timelines, folder / "mindstudio_profiler_output", stamp)
        shutil.rmtree(recordings, ignore_errors=True)
    finally:
        # After a failed export the recordings stay; otherwise only empty folders go.
        for leftover in (recordings, folder):
            with contextlib.suppress(OSError):
                leftover.rmdir()
    if not timelines:
        print(
            "comm-ops: nothing was recorded: the command ran no operator or collective "
            "on the cpu or sim device",
            file=sys.stderr,
        )
    return status if status or timelines else EXIT_USAGE


def _new_folder(output: Path, stamp: str) -> Path:
    folder = output / f"PROF_{stamp}_{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True)
        return folder
    except OSError as error:
        raise UsageError(
            f"--output {output}: cannot make a folder there: {error.strerror}"
        ) from None


def run_command(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Signals that would end this process go to the command instead."""
    parent = os.getpid()
    try:
        child = subprocess.Popen(
            command,
            env=environment,
            preexec_fn=lambda: end_with_parent(parent, signal.SIGTERM),
        )
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    # A terminal's Ctrl-C reaches the command by itself, and launchers take a second one as "kill".
    handlers = {
        signal.SIGINT: lambda number, _: None if _in_foreground() else child.send_signal(number),
        signal.SIGTERM: lambda number, _: child.send_signal(number),
    }
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _export(timelines: Sequence[Timeline], folder: Path, stamp: str) -> None:
    files = {
        f"msprof_{stamp}.json": render_trace,
        f"op_summary_{stamp}.csv": render_op_summary,
        f"op_statistic_{stamp}.csv": render_op_statistic,
    }
    try:
        for name, render in files.items():
            write_atomically(folder / name, render(timelines))
    except OSError as error:
        raise UsageError(f"cannot write the profile in {folder}: {error.strerror}") from None
    print(f"\n{render_summary(timelines)}")
    print("Open the first file in https://ui.perfetto.dev:")
    print("\n".join(f"  {folder / name}" for name in files))
