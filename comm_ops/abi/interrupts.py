"""Lets Python's signal handlers run, and raise, while the main thread waits in our runtime."""

import ctypes
import threading
from collections.abc import Iterator

InterruptCheck = ctypes.CFUNCTYPE(ctypes.c_int32)

_held = threading.local()


def hold(interruption: BaseException) -> None:
    """An exception cannot cross the C frames, so it waits until the call has returned."""
    _held.interruption = interruption


def interruption_behind(error: Exception) -> BaseException | None:
    """What ended this thread's wait, if anything did. Its cause is then `error`."""
    interruption: BaseException | None = vars(_held).pop("interruption", None)
    if interruption is not None:
        interruption.__cause__ = interruption.__context__ = error
    return interruption


def _checks() -> Iterator[int]:
    interrupted = 0
    while True:
        try:
            while True:
                yield interrupted
                interrupted = 0
                ctypes.pythonapi.PyErr_CheckSignals()
        except GeneratorExit:
            raise
        except BaseException as interruption:
            hold(interruption)
            interrupted = 1


# A handler raises at the very start of a function, before any `try`. A generator resumes in one.
_resumed = _checks()
next(_resumed)
CHECK = InterruptCheck(_resumed.__next__)
