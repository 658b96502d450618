"""What our runtime holds for one process group, for as long as the group lives."""

import threading
import weakref
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.devices.communicator import Communicator, connect_by_engine
from comm_ops.devices.device import Device
from comm_ops.devices.runtime import load_runtime
from comm_ops.pytorch.groups import member_group

# By the group's id, since a reference would keep the group alive.
CONNECTIONS: dict[int, "Connection"] = {}


class Connection:
    def __init__(self, group: dist.ProcessGroup | None) -> None:
        self.calls: dict[Any, Any] = {}
        """Prepared calls, by what their tensors look like."""
        self.lock = threading.Lock()
        self.closed = False
        self._engine = _TorchEngine(group) if group is not None else None
        self._communicator: Communicator | None = None
        self._devices: dict[str, Device] = {}

    @property
    def size(self) -> int:
        return self._engine.size if self._engine else 1

    def device(self, kernel: str) -> Device:
        if kernel not in self._devices:
            acl = load_runtime()
            acl.commOpsSetSimulation(kernel == "sim")
            self._devices[kernel] = Device(acl, kernel, None, card=0)
        return self._devices[kernel]

    def communicator(self) -> Communicator | None:
        """Collective the first time."""
        if self._communicator is None and self._engine is not None:
            self._communicator = connect_by_engine(load_runtime(), self._engine)
        return self._communicator

    def close(self) -> None:
        self.closed = True
        self.calls.clear()
        if self._communicator is not None:
            self._communicator.destroy()
        for device in self._devices.values():
            device.acl.aclrtDestroyStream(device.stream)
        self._devices.clear()


ALONE = Connection(None)
"""For operators that do not communicate."""


def connection_of(group: Any) -> Connection:
    group = member_group(group)
    if id(group) not in CONNECTIONS:
        connection = CONNECTIONS[id(group)] = Connection(group)
        # destroy_process_group drops the store at once, even while the caller holds the group.
        for owner in (group, dist.distributed_c10d._get_process_group_store(group)):
            weakref.finalize(owner, _forget, id(group), connection).atexit = False
    return CONNECTIONS[id(group)]


def _forget(key: int, connection: Connection) -> None:
    if CONNECTIONS.get(key) is connection:
        del CONNECTIONS[key]
        connection.close()


class _TorchEngine:
    """Carries the rendezvous, and the data too when the ranks share no memory."""

    def __init__(self, group: dist.ProcessGroup) -> None:
        self._group = weakref.ref(group)
        self.rank = group.rank()
        self.size = group.size()
        self.members = tuple(dist.get_process_group_ranks(group))
        self.engine = str(dist.get_backend(group))

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None:
        dist.all_gather(list(_tensor(receive).chunk(self.size)), _tensor(send), self._live_group())

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None:
        dist.all_to_all_single(_tensor(receive), _tensor(send), group=self._live_group())

    def _live_group(self) -> dist.ProcessGroup:
        group = self._group()
        if group is None:
            raise RuntimeError("the process group was destroyed")
        return group


def _tensor(memory: memoryview) -> torch.Tensor:
    return torch.frombuffer(memory, dtype=torch.uint8)
