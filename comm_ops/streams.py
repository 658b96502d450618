"""Standard streams that are closed or full. The work goes on, and the loss is told once."""

import errno
import io
import os
import sys
from typing import Any, TextIO

_losses: list[str] = []


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # A reader that has left, as `head` does, wanted no more.
            if self.fileno() == 1 and error.errno != errno.EPIPE:
                cause = "it is closed" if error.errno == errno.EBADF else error.strerror
                note_lost_output(f"cannot write to standard output: {cause}")
            return len(data)


def protect_streams() -> None:
    """From here on `print` does not raise. Streams that a caller has put in place are left."""
    # Else the next socket would take a closed stream's number, and get what is printed.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopened(1, sys.stdout)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(2, sys.stderr)


def note_lost_output(complaint: str) -> None:
    _losses[:] = [complaint]


def take_lost_output() -> str | None:
    """Why some output was lost since the last time of asking, if any was."""
    sys.stdout.flush()
    return _losses.pop() if _losses else None


def _reopened(descriptor: int, old: TextIO | None) -> TextIO:
    buffer = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    if not isinstance(old, io.TextIOWrapper):
        return io.TextIOWrapper(buffer, "utf-8", "backslashreplace")
    old.flush()
    by_line = old.line_buffering or old.write_through
    return io.TextIOWrapper(buffer, old.encoding, old.errors, line_buffering=by_line)


def unnamed_file() -> int:
    """For a child's output. Some builds of Python, such as conda's, lack memfd_create."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("comm-ops")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
