"""Asking other programs. What may be broken is tried in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from comm_ops.control.placement import without_placement

_SECONDS = 120


@dataclass(frozen=True)
class Answer:
    ok: bool
    output: str
    complaint: str
    """The last line of its errors."""

    @property
    def first_line(self) -> str:
        return self.output.partition("\n")[0]

    @property
    def last_line(self) -> str:
        return self.output.rpartition("\n")[2]


def ask(command: Sequence[str], *, text: str = "", **variables: str) -> Answer:
    environment = {**without_placement(os.environ), **variables}
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(False, "", str(error))
    complaint = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
    return Answer(done.returncode == 0, done.stdout.strip(), complaint)


def ask_python(program: str, **variables: str) -> Answer:
    return ask([sys.executable, "-c", program], **variables)
