"""The coordinator's connections: admitting supervisors, and hearing from them."""

import contextlib
import hmac
import os
import select
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from comm_ops.control.world import LOOPBACK
from comm_ops.job import processes
from comm_ops.job.channel import PROTOCOL_VERSION, Channel, Message
from comm_ops.job.sockets import is_own_user

_SEND_SECONDS = 10.0
_LONGEST_HELLO = 4096
_MOST_STRANGERS = 256


class Switchboard:
    def __init__(
        self,
        size: int,
        listeners: Sequence[socket.socket],
        token: str = "",
        welcome: Callable[[Channel], None] | None = None,
    ) -> None:
        """TCP peers must know `token`. `welcome` is called for each new connection."""
        self._size = size
        self._listeners = list(listeners)
        self._token = token
        self.spans_hosts = bool(token)
        self._welcome = welcome
        self._strangers: list[Channel] = []
        self._channels: dict[int, Channel] = {}
        self._admitted: set[int] = set()
        self._local_workers: dict[int, int] = {}
        # A launcher may kill all ranks within milliseconds of the first death. This poll hears
        # only hang-ups, and epoll lists events in the order in which they happened.
        self._hangups = select.epoll()
        self._hangup_order: list[int] = []

    def hear(self, seconds: float, *others: Any) -> Iterator[tuple[int, Message]]:
        """Wait for news, or for one of `others` to be readable. A hang-up comes as `lost`."""
        sources: list[Any] = [*self._listeners, *self._strangers, *self._channels.values(), *others]
        poll = select.poll()
        for source in sources:
            poll.register(source, select.POLLIN)
        ready = {descriptor for descriptor, _ in poll.poll(max(seconds, 0) * 1000)}
        for rank, channel in list(self._channels.items()):
            if channel.fileno() in ready:
                yield from self._read(rank, channel.receive())
        for channel in [each for each in self._strangers if each.fileno() in ready]:
            yield from self._admit(channel)
        for listener in self._listeners:
            if listener.fileno() in ready:
                self._accept(listener)

    def send(self, rank: int, kind: str, **fields: Any) -> None:
        if rank in self._channels:
            self._channels[rank].send(kind, **fields)

    def send_to_all(self, kind: str, **fields: Any) -> None:
        for channel in self._channels.values():
            channel.send(kind, **fields)

    def hosts_of(self, rank: int) -> list[str]:
        """For `World`: where this rank reaches rank 0, and a host other than its own."""
        ends = {each: _ends(channel) for each, channel in self._channels.items()}
        remote = {each: pair for each, pair in ends.items() if pair[0] != pair[1]}
        if rank in remote:
            return [remote[rank][0]] * 2
        return list(next(iter(remote.values()), (LOOPBACK, LOOPBACK)))

    def wake(self, rank: int) -> None:
        """Continue a supervisor on this host that was stopped, so that it can end."""
        channel = self._channels.get(rank)
        if channel and channel.connection.family == socket.AF_UNIX:
            pid, _ = processes.peer_credentials(channel.connection)
            with contextlib.suppress(OSError):
                if pid:
                    os.kill(pid, signal.SIGCONT)

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for channel in [*self._strangers, *self._channels.values()]:
            channel.close()
        self._hangups.close()

    def _accept(self, listener: socket.socket) -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif not is_own_user(connection):
            connection.close()
            return
        connection.settimeout(_SEND_SECONDS)
        self._strangers.append(Channel(connection))
        if self._welcome:
            self._welcome(self._strangers[-1])
        if len(self._strangers) > _MOST_STRANGERS:
            self._strangers.pop(0).close()

    def _admit(self, channel: Channel) -> Iterator[tuple[int, Message]]:
        messages = channel.receive()
        if not messages and not channel.closed and channel.bytes_held < _LONGEST_HELLO:
            return
        self._strangers.remove(channel)
        if not messages or not self._belongs(channel, messages[0]):
            channel.close()
            return
        rank = messages[0]["rank"]
        self._admitted.add(rank)
        self._channels[rank] = channel
        self._hangups.register(channel, select.EPOLLRDHUP | select.EPOLLONESHOT)
        if channel.connection.family == socket.AF_UNIX:
            worker = processes.find_process(messages[0]["worker"])
            # In another PID namespace, the number would be that of some other process.
            if worker and worker.parent == processes.peer_credentials(channel.connection)[0]:
                self._local_workers[rank] = worker.pid
        yield from self._read(rank, messages)

    def _belongs(self, channel: Channel, hello: Message) -> bool:
        local = channel.connection.family == socket.AF_UNIX
        return (
            (local or hmac.compare_digest(ascii(hello.get("token")), ascii(self._token)))
            and (hello.get("kind"), hello.get("version")) == ("hello", PROTOCOL_VERSION)
            and hello.get("size") == self._size
            and hello.get("rank") in range(self._size)
            and hello["rank"] not in self._admitted
        )

    def _read(self, rank: int, messages: list[Message]) -> Iterator[tuple[int, Message]]:
        for message in messages:
            if message["kind"] in ("exited", "stopped"):
                self._local_workers.pop(rank, None)
            yield rank, message
        if self._channels[rank].closed:
            ranks = {channel.fileno(): each for each, channel in self._channels.items()}
            gone = [ranks[descriptor] for descriptor, _ in self._hangups.poll(0)]
            self._hangup_order += [*gone, rank]
            self._channels.pop(rank).close()
            # The worker ends with its supervisor, but what the worker started does not.
            if rank in self._local_workers:
                processes.kill_group(self._local_workers.pop(rank))
            yield rank, {"kind": "lost", "order": self._hangup_order.index(rank)}


def _ends(channel: Channel) -> tuple[str, str]:
    """Our address and the peer's. They are equal when the peer is on this host."""
    if channel.connection.family != socket.AF_UNIX:
        with contextlib.suppress(OSError):
            ours, theirs = channel.connection.getsockname(), channel.connection.getpeername()
            return ours[0].removeprefix("::ffff:"), theirs[0].removeprefix("::ffff:")
    return LOOPBACK, LOOPBACK
