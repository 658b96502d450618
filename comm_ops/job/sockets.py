"""How supervisors find their coordinator.

On its host they use an abstract Unix socket, which leaves no file, and check each other's user.
From other hosts they use TCP, with a token that travels by the launcher's own means.
"""

import os
import socket
from dataclasses import dataclass

from comm_ops.control.network import connect_to_any
from comm_ops.errors import UsageError
from comm_ops.job.processes import peer_credentials


@dataclass(frozen=True)
class Invitation:
    """What a rank on another host needs to join."""

    addresses: list[str]
    port: int
    token: str

    def connect(self) -> socket.socket:
        connection = connect_to_any(self.addresses, self.port)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


def listen_locally(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(_address(name))
    except OSError:
        listener.close()
        raise UsageError("another job has this MASTER_PORT: give this one its own") from None
    listener.listen(socket.SOMAXCONN)
    return listener


def connect_locally(name: str) -> socket.socket | None:
    """None while no process of this user listens there."""
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(_address(name)) == 0 and is_own_user(connection):
        return connection
    connection.close()
    return None


def is_own_user(connection: socket.socket) -> bool:
    return peer_credentials(connection)[1] == os.geteuid()


def _address(name: str) -> str:
    return f"\0comm-ops/job/{os.geteuid()}/{name}"
