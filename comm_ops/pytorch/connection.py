"""What our runtime holds for one process group, for as long as the group lives."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch.distributed as dist

from comm_ops.control.progress import PeerError
from comm_ops.control.torch_engine import TorchEngine
from comm_ops.devices.communicator import Communicator, connect_by_engine
from comm_ops.devices.device import Device
from comm_ops.devices.runtime import load_runtime
from comm_ops.pytorch.forks import INHERITED_GROUPS
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.meeting import RejectedByPeer, meeting_of, reason_of
from comm_ops.pytorch.rejection import Rejection
from comm_ops.pytorch.threads import THIS_THREAD, Callers

# By the group's id, since a reference would keep the group alive.
CONNECTIONS: dict[int, "Connection"] = {}
# By what else has stood for a group: its name, or the id of a mesh.
ALIASES: dict[int | str, "Connection"] = {}

_REMEMBERED_CALLS = 128
_TWO_THREADS = (
    "two threads called on one group at once, so the ranks cannot know which calls belong "
    "together: give each thread a process group of its own"
)
_FORKED = (
    "this process is a forked child, such as a DataLoader worker, and the group is its parent's: "
    "only the parent can call on it"
)


class Connection:
    """A call holds `lock`, and is admitted if it comes from another thread than the last one."""

    def __init__(self, group: dist.ProcessGroup | None) -> None:
        self.calls: dict[bytes, tuple[object, ...]] = {}
        """The extension's prepared calls, by a part of what their arguments look like."""
        self.launchers: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
        self.last_places: dict[int, int] = {}
        """By compiled graph, which of its calls ran last."""
        self.lock: Any = threading.RLock()
        self.caller: object = None
        """The token of the thread that was admitted last."""
        self.size = group.size() if group is not None else 1
        self._group = weakref.ref(group) if group is not None else None
        self._meeting = meeting_of(group) if group is not None else None
        self._communicator: Communicator | None = None
        self._devices: dict[str, Device] = {}
        self._callers = Callers()
        self._admitted: object = None
        self._rejection: Rejection | None = None
        self._unusable: tuple[type[RuntimeError], tuple[Any, ...]] | None = None
        self._inherited = False

    def device(self, kernel: str) -> Device:
        if kernel not in self._devices:
            acl = load_runtime()
            acl.commOpsSetSimulation(kernel == "sim")
            self._devices[kernel] = Device(acl, kernel, None, card=0)
        return self._devices[kernel]

    def communicator(self) -> Communicator | None:
        """Collective the first time."""
        self.require_usable()
        if self._communicator is None and self._group is not None:
            with self._locked():
                self._communicator = self._communicator or self._connect()
        return self._communicator

    @property
    def calls_made(self) -> int:
        return self._communicator.notes.call_number if self._communicator else 0

    def require_usable(self) -> None:
        if self._unusable:
            kind, arguments = self._unusable
            raise kind(*arguments)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Around a call. The extension spells it out."""
        with self._locked():
            if self.caller is not THIS_THREAD.token:
                self.admit()
            yield

    def wait_for_lock(self) -> None:
        """Another thread is in a call. Unless there are no peers, the group cannot go on."""
        if self.size > 1 and not self._unusable:
            self._end(RuntimeError, _TWO_THREADS)
            if self._communicator is not None:
                self._communicator.abort(_TWO_THREADS)
        self.lock.acquire()
        self.caller = None

    def admit(self) -> None:
        self.require_usable()
        self._wait_for_rejection()
        is_new = self._admitted is not THIS_THREAD.token
        if is_new and self.size > 1 and (communicator := self.communicator()):
            differ = self._is_one_of_several_subgroups()
            communicator.notes.thread = self._callers.label_of_this_thread(roles_may_differ=differ)
        self.caller = self._admitted = THIS_THREAD.token

    def refuse(self, reason: str) -> None:
        """Tell the peers that a call of this rank has failed. If they make it, the group breaks."""
        if self.size == 1 or self._unusable:
            return
        if self._communicator is not None:
            self._wait_for_rejection()
            self._communicator.refuse(reason)
        elif self._meeting is not None:
            self._meeting.refuse(reason)

    def reject(self, call: str, reason: str) -> None:
        """The same, but the group stays usable. Neither waits for the peers to make this call."""
        if self.size == 1 or self._unusable:
            return
        if self._communicator is not None:
            self._wait_for_rejection()
            # The next call has to be admitted, and so waits its turn.
            self.caller = None
            self._rejection = Rejection(self._communicator, call, reason)
        elif self._meeting is not None:
            self._meeting.reject(reason)

    def remember(self, key: bytes, prepared: object) -> None:
        calls = self.calls
        calls[key] = (*calls.pop(key, ())[1 - _REMEMBERED_CALLS :], prepared)
        while sum(map(len, list(calls.values()))) > _REMEMBERED_CALLS:
            calls.pop(next(iter(calls)), None)

    def forget_calls(self) -> None:
        self.calls.clear()
        self.launchers.clear()

    def close(self) -> None:
        if self._inherited:
            return
        self._end(RuntimeError, "the group of this plan was destroyed")
        self.forget_calls()
        for alias in [alias for alias, meant in list(ALIASES.items()) if meant is self]:
            ALIASES.pop(alias, None)
        self._meeting = None
        if self._rejection is not None:
            self._rejection.give_up()
        if self._communicator is not None:
            self._communicator.destroy()
        for device in self._devices.values():
            device.acl.aclrtDestroyStream(device.stream)
        self._devices.clear()

    def after_fork(self) -> None:
        """The child lacks its parent's other threads, such as that of the simulator's stream."""
        self.lock._at_fork_reinit()
        self._devices.pop("sim", None)
        if self._group is not None:
            self._inherited = True
            self._end(RuntimeError, _FORKED)

    def _wait_for_rejection(self) -> None:
        if self._rejection is not None:
            self._rejection.wait()
            self._rejection = None

    def _is_one_of_several_subgroups(self) -> bool:
        sizes = [group.size() for group in list(dist.distributed_c10d._world.pg_map)]
        world = max(sizes, default=0)
        return self.size < world and sum(1 < size < world for size in sizes) > 1

    def _end(self, kind: type[RuntimeError], *arguments: Any) -> None:
        self._unusable, self.caller = (kind, arguments), None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            if not self.lock.acquire(False):
                self.wait_for_lock()
            yield
        finally:
            # Ctrl-C may have ended the wait for it.
            with contextlib.suppress(RuntimeError):
                self.lock.release()

    def _connect(self) -> Communicator:
        self.require_usable()
        assert self._meeting is not None and self._group is not None
        acl = load_runtime()
        try:
            self._meeting.attend()
            communicator = connect_by_engine(acl, TorchEngine(member_group(self._group())))
        except RejectedByPeer:
            raise
        except PeerError as error:
            self._end(PeerError, str(error), error.culprits)
            raise
        except BaseException as error:
            self._end(RuntimeError, f"the first call on this group failed with {reason_of(error)}")
            raise
        if self._unusable:
            communicator.abort(_TWO_THREADS)
        return communicator


ALONE = Connection(None)
"""For operators that do not communicate."""


def connection_of(group: Any) -> Connection:
    group = member_group(group)
    if id(group) not in CONNECTIONS:
        connection = CONNECTIONS.setdefault(id(group), Connection(group))
        if group in INHERITED_GROUPS:
            connection.after_fork()
        # destroy_process_group drops the store at once, even while the caller holds the group.
        for owner in (group, dist.distributed_c10d._get_process_group_store(group)):
            weakref.finalize(owner, _forget, id(group), connection).atexit = False
    return CONNECTIONS[id(group)]


def note_alias(group: Any, connection: Connection) -> None:
    """From now on, the extension finds the connection by this value of `group` too."""
    if isinstance(group, str):
        ALIASES[str(group)] = connection
    elif not isinstance(group, dist.ProcessGroup | None) and id(group) not in ALIASES:
        weakref.finalize(group, ALIASES.pop, id(group), None).atexit = False
        ALIASES[id(group)] = connection


def _forget(key: int, connection: Connection) -> None:
    if CONNECTIONS.get(key) is connection:
        del CONNECTIONS[key]
        connection.close()


def _after_fork() -> None:
    for connection in (ALONE, *CONNECTIONS.values()):
        connection.after_fork()


os.register_at_fork(after_in_child=_after_fork)
