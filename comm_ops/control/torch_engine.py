"""Connects the ranks of a user's process group, and carries their data if they share no memory.

Its waits can be given up. A collective that was given up stays pending, and would shift the user's
own ones against each other. So only the very first runs on the user's group, which notices a dead
peer. The rest of joining goes through the group's store, and data through a gloo group of our own.
"""

import ctypes
import datetime
import hashlib
import os
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.control.torch_groups import NO_DEADLINE

_POLL_SECONDS = 0.1
_POLL = datetime.timedelta(seconds=_POLL_SECONDS)
_GAVE_UP = b"gave up: "


class _Notices:
    """Each rank has a key of its own, so that a slow one cannot bury what another has said."""

    def __init__(self, store: Any, names: list[str], rank: int) -> None:
        self._store = store
        self._keys = [f"{name}/notice" for name in names]
        self._own = self._keys[rank]
        self._counter = f"{names[0]}/notices posted"
        self._count_seen = b""
        self._latest: list[bytes] = []
        self._store_is_gone = False

    def post(self, notice: bytes) -> None:
        self._store.set(self._own, notice)
        self._store.add(self._counter, 1)

    def latest(self) -> list[bytes]:
        try:
            if not self._store_is_gone and (count := self._read(self._counter)) != self._count_seen:
                self._latest = [notice for notice in map(self._read, self._keys) if notice]
                self._count_seen = count
        except RuntimeError:
            # The rank that served it may have finished. gloo goes on without it, and so do we.
            self._store_is_gone = True
        return self._latest

    def _read(self, key: str) -> bytes:
        return bytes(self._store.get(key)) if self._store.check([key]) else b""


class TorchEngine:
    timeout_setting = "the process group's timeout"

    def __init__(self, group: dist.ProcessGroup) -> None:
        self.rank = group.rank()
        self.size = group.size()
        self.members = tuple(dist.get_process_group_ranks(group))
        self.engine = str(dist.get_backend(group))
        self.timeout = _timeout_of(group)
        self.poll: Callable[[bytes | None], None] = lambda notice: None
        """Gets each rank's latest notice during a wait, and raises to end it."""
        self._group = weakref.ref(group)
        self._process = os.getpid()
        self._store: Any = None
        self._names: list[str] = []
        """Each rank's corner of the store. A store can outlive a group, so they are random."""
        self._steps = 0
        self._failure = ""
        self._carrier: Any = None
        self._notices: _Notices | None = None

    def joined(self, *, shares_memory: bool) -> None:
        """Collective. From here on, the collectives carry data."""
        if shares_memory:
            self._store = None
            return
        if _is_gloo(self._live_group()):
            # Making it cannot be interrupted, so first see that all ranks are still there.
            self.all_gather_bytes(memoryview(b"!"), memoryview(bytearray(self.size)))
            corner = dist.PrefixStore(f"{self._names[0]}/gloo", self._store)
            self._carrier = dist.ProcessGroupGloo(corner, self.rank, self.size, NO_DEADLINE)
        self._notices = _Notices(self._store, self._names, self.rank)

    def post_notice(self, notice: bytes) -> None:
        if self._notices:
            self._notices.post(notice)

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None:
        if self._notices:
            self._all_gather(send, receive)
        else:
            self._gather_to_join(bytes(send), receive)

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None:
        self.all_to_all_uneven_bytes(send, (), receive, ())

    def all_to_all_uneven_bytes(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        """With no lengths, the parts are equal."""
        group, arrived = self._carrier or self._live_group(), _buffer(receive.nbytes)
        self._wait(group, group.alltoall_base(arrived, _copy(send), list(received), list(sent)))
        receive[:] = arrived.numpy().data

    def _all_gather(self, send: memoryview, receive: memoryview) -> None:
        group, arrived = self._carrier or self._live_group(), _buffer(receive.nbytes)
        options = dist.distributed_c10d.AllgatherOptions()
        options.timeout = NO_DEADLINE
        self._wait(group, group.allgather([list(arrived.chunk(self.size))], [_copy(send)], options))
        receive[:] = arrived.numpy().data

    def _gather_to_join(self, send: bytes, receive: memoryview) -> None:
        if os.getpid() != self._process:
            raise RuntimeError("a forked process cannot use its parent's process group")
        if self._failure:
            raise RuntimeError(f"{self._failure}. The group is broken; make a new one")
        if self._store is None:
            store = dist.distributed_c10d._get_process_group_store(self._live_group())
            self._store, self._names = dist.PrefixStore("comm-ops", store), []
        own = self._names[self.rank] if self._names else _name_of(send)
        try:
            if self._names:
                self._store.set(f"{own}/{self._steps}", send)
                self._steps += 1
                receive[:] = b"".join(self._await(name, self._steps - 1) for name in self._names)
            else:
                # The first message of a rank holds random numbers.
                self._all_gather(memoryview(send), receive)
                starts = range(0, receive.nbytes, len(send))
                self._names = [_name_of(bytes(receive[at : at + len(send)])) for at in starts]
        except BaseException as error:
            cause = f"{type(error).__name__}: {error}".removesuffix(": ")
            self._failure = f"rank {self.rank} stopped waiting for its peers to join ({cause})"
            self._store.set(f"{own}/{self._steps}", _GAVE_UP + self._failure.encode())
            raise

    def _await(self, name: str, step: int) -> bytes:
        start = time.monotonic()
        while not self._store.check([f"{name}/{step}"]):
            time.sleep(min((time.monotonic() - start) / 4, _POLL_SECONDS))
            self.poll(None)
        posted: bytes = self._store.get(f"{name}/{step}")
        if posted.startswith(_GAVE_UP):
            raise RuntimeError(posted.removeprefix(_GAVE_UP).decode())
        return posted

    def _wait(self, group: Any, work: Any) -> None:
        try:
            while not _ends_soon(work):
                self._poll_with_notices()
        except BaseException as error:
            if not work.is_completed():
                # Its destructor would wait for the collective, even at exit.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(group))
            elif isinstance(error, RuntimeError):
                # A peer may have said why it left.
                self._poll_with_notices()
            raise

    def _poll_with_notices(self) -> None:
        for notice in self._notices.latest() if self._notices else ():
            self.poll(notice)
        self.poll(None)

    def _live_group(self) -> dist.ProcessGroup:
        group = self._group()
        if group is None:
            raise RuntimeError("the process group was destroyed")
        return group


def _ends_soon(work: Any) -> bool:
    try:
        work.wait(_POLL)
    except RuntimeError:
        if not work.is_completed():
            return False
        work.wait()
    return True


def _is_gloo(group: dist.ProcessGroup) -> bool:
    return "gloo" in dist.get_backend_config(group)


def _timeout_of(group: dist.ProcessGroup) -> float:
    """torch keeps it only for gloo."""
    if not _is_gloo(group):
        return dist.default_pg_timeout.total_seconds()
    backend: Any = group._get_backend(torch.device("cpu"))
    # TORCH_DISTRIBUTED_DEBUG=DETAIL wraps it.
    return float(getattr(backend, "wrapped_pg", backend).options._timeout.total_seconds())


def _name_of(message: bytes) -> str:
    return hashlib.sha256(message).hexdigest()[:32]


def _buffer(nbytes: int) -> torch.Tensor:
    return _tensor_on(bytearray(nbytes))


def _copy(memory: memoryview) -> torch.Tensor:
    """A collective that was given up goes on, so it gets none of the caller's memory."""
    return _tensor_on(bytearray(memory))


def _tensor_on(memory: bytearray) -> torch.Tensor:
    if not memory:
        return torch.frombuffer(bytearray(1), dtype=torch.uint8)[:0]
    return torch.frombuffer(memory, dtype=torch.uint8)
