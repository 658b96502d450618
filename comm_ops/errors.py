"""The errors that reach users, and the exit status of each outcome."""

import difflib
import errno
from collections.abc import Iterable

EXIT_PASS = 0
EXIT_WRONG = 1
EXIT_USAGE = 2
EXIT_CRASH = 3

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UsageError(Exception):
    """Bad input or set-up. Commands print the message once, with no traceback."""


class CodeError(UsageError):
    """A mistake in an op.py or a golden. It is no fault of the rank that happened to meet it."""


class DiskFull(UsageError):
    """No room to write. It is no fault of the rank that happened to meet it."""


class ShapeError(UsageError, ValueError):
    """Shapes that break an operator's rules."""


class DeviceError(RuntimeError):
    """A call through the C ABI returned an error code."""

    def __init__(self, function: str, code: int, detail: str = "") -> None:
        super().__init__(f"{function} returned {code}" + (f": {detail}" if detail else ""))
        self.function = function
        self.code = code
        self.detail = detail


class CallRefused(DeviceError):
    """Stage one turned the call down, so nothing was launched."""


def full_disk_behind(error: BaseException | None) -> DiskFull | None:
    """The message for users, if `error` or one of its causes is a lack of room."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    for cause in causes:
        if isinstance(cause, DiskFull):
            return cause
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            plain = f"cannot write {cause.filename or 'a file'}: {cause.strerror}"
            return DiskFull(causes[0] if isinstance(causes[0], UsageError) else plain)
    return None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is unknown, with the nearest valid name and the whole list."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    guess = f" Did you mean {nearest[0]}?" if nearest else ""
    return f"unknown {kind} {name!r}.{guess} Known: {', '.join(names)}"
