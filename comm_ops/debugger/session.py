"""Runs gdb with our extension on a program that calls the simulator."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cache import cache_root
from comm_ops.build.toolchain import NATIVE_DIR
from comm_ops.debugger.gated_program import GatedProgram
from comm_ops.devices import debugger_gate
from comm_ops.errors import EXIT_CRASH, UsageError

_HOW_TO_GET_GDB = (
    "Install it with `apt install gdb`, `dnf install gdb` or, without root, "
    "`conda install -c conda-forge gdb`"
)
_SECONDS_FOR_A_VERDICT = 10


def find_gdb() -> str:
    gdb = shutil.which("gdb")
    if gdb is None:
        raise UsageError(f"the debugger needs gdb, which is not on PATH. {_HOW_TO_GET_GDB}")
    probe = [gdb, "-nx", "-batch", "-ex", "python import sys; assert sys.version_info >= (3, 7)"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise UsageError(f"{gdb} has no Python 3.7 or later, which we need. {_HOW_TO_GET_GDB}")
    return gdb


class Session:
    """With a `rank`, we start the program and gdb attaches to that rank. Else gdb starts it."""

    def __init__(self, command: Sequence[str], rank: int | None, kernel: str = "sim") -> None:
        self._command = command
        self._rank = rank
        self._environment = {**os.environ, "COMM_OPS_KERNEL": kernel, debugger_gate.VARIABLE: ""}
        self._program: GatedProgram | None = None
        self._status: int | None = None
        """Of the debugged process, once it has ended by itself."""
        self._abandoned = False

    def run(self, gdb: Sequence[str]) -> int:
        """`gdb` is its command line. Returns the program's status if it failed, else gdb's."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        try:
            pid = None
            if self._rank is not None and (pid := self._start()) is None:
                return self._ended_unseen()
            gdb_status = self._serve(gdb, pid)
            if self._program and self._status is not None:
                self._status = self._program.await_end()
            return self._status or gdb_status
        finally:
            self._stop()

    def _ended_unseen(self) -> int:
        assert self._program
        if status := self._program.await_end():
            return status
        others = ", ".join(map(str, self._program.gate.ranks_seen()))
        raise UsageError(
            f"the program ended, and no rank {self._rank} had called an operator"
            + (f"; choose with --rank among those that had: {others}" if others else "")
        )

    def _start(self) -> int | None:
        assert self._rank is not None
        self._status, self._abandoned = None, False
        self._program = GatedProgram(self._command, self._environment, self._rank)
        return self._program.await_rank()

    def _stop(self) -> None:
        if self._program:
            self._program.stop()
            self._program = None

    def _serve(self, gdb: Sequence[str], pid: int | None) -> int:
        ours, theirs = socket.socketpair()
        settings = (theirs.fileno(), pid, str(NATIVE_DIR), str(cache_root()))
        startup = ["-iex", f"source {Path(__file__).with_name('gdb_entry.py')}"]
        startup += ["-ex", f"python comm_ops_gdb.setup.install{settings!a}"]
        target = ["--args", *self._command] if pid is None else []
        with theirs:
            process = subprocess.Popen(
                [gdb[0], "-q", *startup, *gdb[1:], *target],
                env=self._environment,
                pass_fds=[theirs.fileno()],
            )
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with ours, ours.makefile("rw") as line:
                for request in line:
                    print(self._answer(*request.split()), file=line, flush=True)
            return process.wait()
        finally:
            signal.signal(signal.SIGINT, interrupt)
            process.terminate()

    def _answer(self, request: str, code: str = "") -> str:
        """The other end is extension/program.py."""
        if request == "start":
            return str(self._start() or "")
        if request == "stop" or (request == "quitting" and self._status is None):
            self._abandoned = True
            self._stop()
        elif request == "attached" and self._program:
            self._program.gate.open()
        elif request == "exited" and not self._abandoned:
            self._status = int(code) if code else EXIT_CRASH
            if self._program:
                # So that the verdict comes before gdb's next prompt.
                self._program.await_end(_SECONDS_FOR_A_VERDICT)
        return ""
