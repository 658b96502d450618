"""Runs a user's command, which may start processes of its own."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from comm_ops.errors import UsageError
from comm_ops.job import processes
from comm_ops.job.signals import ENDING_SIGNALS, SignalQueue

_GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Ending:
    status: int
    """As a shell gives it."""
    interrupted: bool = False
    left_running: frozenset[int] = frozenset()


def runnable(program: Sequence[str]) -> list[str]:
    name, *rest = program
    if name.endswith(".py") and os.path.isfile(name):
        return [sys.executable, *program]
    path = shutil.which(name) or shutil.which(name, path=os.curdir)
    if path is None:
        raise UsageError(f"{name} is not a program: there is no such executable file")
    return [path, *rest]


def run_to_its_end(command: Sequence[str], environment: Mapping[str, str]) -> Ending:
    """A signal ends all that the command has started, since a shell passes none on."""
    parent = os.getpid()
    # A shell's `> >(tee log)` is our child from the start.
    inherited = set(processes.children(parent))
    processes.adopt_orphans()
    with contextlib.closing(SignalQueue([*ENDING_SIGNALS, signal.SIGCHLD])) as signals:
        try:
            child = subprocess.Popen(
                command,
                env=environment,
                close_fds=False,  # A launcher may have given us a socket for the program.
                preexec_fn=lambda: processes.end_with_parent(parent, signal.SIGTERM),
            )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
        while True:
            status = child.poll()
            if ending := [number for number in signals.take() if number != signal.SIGCHLD]:
                _end_all(inherited)
                child.poll()
                return Ending(128 + ending[0], interrupted=True)
            if status is not None:
                status = status if status >= 0 else 128 - status
                return Ending(status, left_running=frozenset(_running(inherited)))
            for orphan in set(processes.children(parent)) - {child.pid}:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(orphan, os.WNOHANG)
            if child.poll() is None:
                select.select([signals], [], [], 1.0)


def _running(inherited: set[int]) -> list[int]:
    own = set(processes.children(os.getpid())) - inherited
    found = [*map(processes.find_process, own)]
    found += [each for pid in own for each in processes.descendants(pid)]
    return [each.pid for each in found if each and each.state != "Z"]


def _end_all(inherited: set[int]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        told: set[int] = set()
        deadline = time.monotonic() + _GRACE_SECONDS
        while (running := _running(inherited)) and time.monotonic() < deadline:
            for pid in set(running) - told:
                with contextlib.suppress(OSError):
                    os.kill(pid, number)
            told.update(running)
            time.sleep(0.02)
