"""Signals as events that a loop can wait for beside its sockets."""

import signal
import socket
import threading
from collections.abc import Iterable
from typing import Any

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class SignalQueue:
    """Until `close`, the signals are noted and have no other effect."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)
        self._previous: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                # nohup ignores SIGHUP, and means it.
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                    self._previous[number] = signal.signal(number, self._note)

    def fileno(self) -> int:
        return self._reader.fileno()

    def take(self) -> list[int]:
        try:
            return list(self._reader.recv(256))
        except BlockingIOError:
            return []

    def close(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        self._reader.close()
        self._writer.close()

    def _note(self, number: int, _frame: object) -> None:
        try:
            self._writer.send(bytes([number]))
        except BlockingIOError:
            return
