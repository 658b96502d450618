"""Messages between the processes of a job: one JSON object a line, never pickle."""

import contextlib
import json
import socket
import threading
from typing import Any

PROTOCOL_VERSION = 1

Message = dict[str, Any]


class Channel:
    """Any thread may send; one receives. A broken connection reads as closed."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.closed = False
        self._partial = bytearray()
        self._sending = threading.Lock()

    def fileno(self) -> int:
        return self.connection.fileno()

    @property
    def bytes_held(self) -> int:
        return len(self._partial)

    def send(self, kind: str, **fields: Any) -> None:
        self.forward({"kind": kind, **fields})

    def forward(self, message: Message) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._sending:
            try:
                self.connection.sendall(line, socket.MSG_NOSIGNAL)
            except TimeoutError:
                # Half a line may have gone out, so nothing can follow it.
                with contextlib.suppress(OSError):
                    self.connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def receive(self) -> list[Message]:
        """Read once, waiting if need be, and return the messages that this completes."""
        try:
            data = self.connection.recv(1 << 18)
        except OSError:
            data = b""
        self.closed = not data
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        try:
            return [dict(json.loads(line)) for line in lines]
        except (ValueError, TypeError, RecursionError):
            self.closed = True
            return []

    def close(self) -> None:
        self.closed = True
        self.connection.close()
