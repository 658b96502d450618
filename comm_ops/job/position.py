"""Where a worker is, kept in memory that its supervisor shares.

A step costs no system call, and the last one can still be read after the worker has died.
"""

import mmap
import struct
from dataclasses import dataclass

STARTING = "start-up"
EXITING = "exit"

# Steps taken, call number (-1 for none), unhurried, connecting, stage, case.
_LAYOUT = struct.Struct("<Qq??512s512s")


@dataclass(frozen=True)
class Position:
    stage: str = STARTING
    case: str | None = None
    call: int | None = None
    steps: int = 0
    unhurried: bool = False
    connecting: bool = False

    def __str__(self) -> str:
        parts = [f"case {self.case}"] if self.case else []
        parts += [f"call {self.call}"] if self.call is not None else []
        return ", ".join([*parts, f"stage '{self.stage}'"])


class PositionPage:
    """Make it before forking the worker."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _LAYOUT.size)
        self._steps = 0
        self.write(STARTING, None, None, unhurried=False)

    def write(
        self,
        stage: str,
        case: str | None,
        call: int | None,
        *,
        unhurried: bool,
        connecting: bool = False,
    ) -> None:
        self._steps += 1
        # Not pack_into, which clears the record first: a reader would see it empty.
        self._memory[:] = _LAYOUT.pack(
            self._steps,
            -1 if call is None else call,
            unhurried,
            connecting,
            stage.encode(errors="replace"),
            (case or "").encode(errors="replace"),
        )

    def read(self) -> Position:
        steps, call, unhurried, connecting, stage, case = _LAYOUT.unpack(self._memory[:])
        number = None if call < 0 else call
        return Position(_text(stage), _text(case) or None, number, steps, unhurried, connecting)


def _text(padded: bytes) -> str:
    return padded.rstrip(b"\0").decode(errors="replace")
