"""A worker as its supervisor handles it: forked, examined, and ended with all it started."""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from comm_ops.control.mpi_segments import remove_segments
from comm_ops.control.placement import Placement
from comm_ops.job import processes
from comm_ops.job.channel import Channel, Message
from comm_ops.job.position import STARTING, PositionPage
from comm_ops.job.state import Condition, Failure
from comm_ops.job.tracebacks import stack_of
from comm_ops.job.worker import STACK_SIGNAL, Worker
from comm_ops.streams import unnamed_file

_STACK_SECONDS = 1.0
_UNWIND_SECONDS = 5.0
_REAP_SECONDS = 10.0
_SHARED_MEMORY = "/dev/shm"


class WorkerProcess:
    def __init__(self, placement: Placement, life: Callable[[Worker, int], NoReturn]) -> None:
        """Fork. The child calls `life` with its Worker and the file that takes its stack."""
        self.page = PositionPage()
        self.exit_code: int | None = None
        self._engine = placement.engine
        self._dump = unnamed_file()
        ours, theirs = socket.socketpair()
        supervisor = os.getpid()
        self.pid = fork()
        if self.pid == 0:
            ours.close()
            processes.end_with_parent(supervisor)
            # In a session of its own it gets no signal that is meant for the launcher's ranks.
            os.setsid()
            processes.set_name(f"comm-ops:w{placement.rank}")
            processes.allow_debuggers()
            life(Worker(Channel(theirs), self.page, placement), self._dump)
        theirs.close()
        self.channel = Channel(ours)

    def messages(self) -> list[Message]:
        """All that it has sent so far."""
        found = []
        while not self.channel.closed and select.select([self.channel], [], [], 0)[0]:
            found += self.channel.receive()
        return found

    def has_ended(self) -> bool:
        if self.exit_code is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.exit_code = os.waitstatus_to_exitcode(status)
                processes.kill_group(self.pid)
        return self.exit_code is not None

    def death(self, *, was_done: bool) -> Failure:
        code = self.exit_code or 0
        if code >= 0:
            when = "after" if was_done else "before"
            return Failure("death", f"exited with status {code} {when} its work was done")
        if code == -signal.SIGBUS and self._lacked_shared_memory():
            advice = "make room there (in Docker: --shm-size), or use torchrun"
            return Failure(
                "usage", f"{_SHARED_MEMORY} is too full for MPI: {advice}", any_rank=True
            )
        detail = stack_of(self._read_dump(0))
        if code == -signal.SIGKILL:
            detail = "If nobody killed it, the system may have run out of memory: see dmesg."
        return Failure("death", f"died of {processes.signal_name(-code)}", detail, signal=-code)

    def condition(self, *, closely: bool) -> Condition:
        process = processes.find_process(self.pid) if self.exit_code is None else None
        if process and process.state in "Tt":
            return "stopped" if process.state == "T" else "debugged"
        return (
            "compiling"
            if process and closely and processes.runs_a_compiler(self.pid)
            else "running"
        )

    def stack(self) -> str:
        """faulthandler writes it from a signal handler, so it comes even if the GIL is held."""
        if self.has_ended() or self.condition(closely=False) != "running":
            return ""
        if not processes.catches(self.pid, STACK_SIGNAL):
            return ""
        start = os.fstat(self._dump).st_size
        os.kill(self.pid, STACK_SIGNAL)
        deadline = time.monotonic() + _STACK_SECONDS
        text = ""
        while time.monotonic() < deadline:
            time.sleep(0.02)
            text, earlier = self._read_dump(start), text
            if text == earlier and "<module>" in text:
                break
        return stack_of(text)

    def interrupt_build(self) -> None:
        """Give a build the Ctrl-C that makes it and its compilers remove their partial files."""
        deadline = time.monotonic() + _UNWIND_SECONDS
        if self._is_building():
            os.killpg(self.pid, signal.SIGINT)
        while self._is_building() and time.monotonic() < deadline:
            time.sleep(0.02)

    def kill(self) -> None:
        if self.has_ended():
            return
        # Stopped first, so that it cannot make another segment between the look and the kill.
        os.kill(self.pid, signal.SIGSTOP)
        remove_segments(self.pid)
        for process in [*processes.descendants(self.pid)]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, signal.SIGKILL)
        os.kill(self.pid, signal.SIGKILL)
        # A process that is stuck in a driver does not die, and must not take us with it.
        deadline = time.monotonic() + _REAP_SECONDS
        while not self.has_ended() and time.monotonic() < deadline:
            time.sleep(0.005)

    def _lacked_shared_memory(self) -> bool:
        """MPI maps more than it reserves, and so meets a full file system as SIGBUS."""
        if self._engine != "mpi" or not os.path.isdir(_SHARED_MEMORY):
            return False
        # What a rank took while it started is free again once it is dead.
        too_little = 2**26 if self.page.read().stage == STARTING else 2**16
        return shutil.disk_usage(_SHARED_MEMORY).free <= too_little

    def _is_building(self) -> bool:
        if self.has_ended() or any(each["kind"] == "failure" for each in self.messages()):
            return False
        return self.page.read().unhurried and self.condition(closely=False) == "running"

    def _read_dump(self, start: int) -> str:
        return os.pread(self._dump, 1 << 20, start).decode(errors="replace")


def fork() -> int:
    for stream in (sys.stdout, sys.stderr):
        if stream:
            stream.flush()
    return os.fork()
