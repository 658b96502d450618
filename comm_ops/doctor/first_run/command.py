"""Running one command of the checklist, which may hang on a host that is not set up."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.job.processes import end_with_parent

_GRACE_SECONDS = 15.0
_LOOK_SECONDS = 1.0


@dataclass
class Command:
    words: Sequence[str]
    log: Path
    """Both of its streams."""
    status: int | None = None
    ending: str = "did not finish"
    seconds: float = 0.0

    @property
    def output(self) -> str:
        return self.log.read_text("utf-8", errors="replace") if self.log.exists() else ""

    def run(self, folder: Path, environment: Mapping[str, str], silent_seconds: float) -> None:
        started, parent = time.monotonic(), os.getpid()
        try:
            with self.log.open("wb") as log:
                process = subprocess.Popen(
                    self.words,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=lambda: end_with_parent(parent, signal.SIGTERM),
                )
        except OSError as error:
            self.ending = f"could not start: {error.strerror}"
            return
        try:
            self.status = self._wait(process, silent_seconds)
            if self.status is None:
                self.ending = f"printed nothing for {silent_seconds:g} s, and was ended"
            elif self.status < 0:
                self.ending = f"died of signal {-self.status} ({signal.strsignal(-self.status)})"
            else:
                self.ending = f"exited with status {self.status}"
        finally:
            _end(process)
            self.seconds = time.monotonic() - started

    def _wait(self, process: "subprocess.Popen[bytes]", silent_seconds: float) -> int | None:
        size, heard = 0, time.monotonic()
        while time.monotonic() - heard < silent_seconds:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(min(_LOOK_SECONDS, silent_seconds))
            if (now := self.log.stat().st_size) != size:
                size, heard = now, time.monotonic()
        return None


def _end(process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM comes first, so that a job ends its ranks and says where they were."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        # A process that is stuck in the driver survives even SIGKILL.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
