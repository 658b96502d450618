"""A program of any number of processes, one of which waits for gdb."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from comm_ops.devices import debugger_gate
from comm_ops.devices.debugger_gate import Gate


class GatedProgram:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], rank: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="comm-ops-debug-")
        self.gate = Gate(Path(self._folder.name), rank)
        # In a session of its own, so that Ctrl-C is gdb's alone.
        self._process = subprocess.Popen(
            command,
            env={**environment, debugger_gate.VARIABLE: str(self.gate)},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def await_rank(self) -> int | None:
        """The pid of the rank at the gate, or None if the program ended without one."""
        while (pid := self.gate.waiting_pid()) is None and self._process.poll() is None:
            time.sleep(debugger_gate.POLL_SECONDS)
        return pid

    def await_end(self, seconds: float | None = None) -> int | None:
        """The exit status, as a shell gives it; None if the program is still running."""
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        return status if status >= 0 else 128 - status

    def stop(self) -> None:
        """End it with no word: a job would take a rank's death for a crash, and report one."""
        if self._process.poll() is None:
            launcher = psutil.Process(self._process.pid)
            family = [launcher, *launcher.children(recursive=True)]
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for process in family:
                    with contextlib.suppress(psutil.Error):
                        end(process)
            self._process.wait()
        self._folder.cleanup()
