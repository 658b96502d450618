"""The communicator under test, and what the runtime knows when it fails."""

import ctypes
import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from comm_ops.abi.library import (
    COMM_NAME_BYTES,
    ENGINE_FAILURE,
    PARAM_INVALID,
    PEER_FAILURE,
    ROOT_INFO_BYTES,
    SYNC_TIMEOUT,
    Acl,
    EngineCollective,
)
from comm_ops.control.group import Group
from comm_ops.control.progress import Facts, PeerError
from comm_ops.devices.memory import host_array
from comm_ops.errors import DeviceError

SHARED_MEMORY = "shared memory"
_ENGINE_FAILED = 1
_ENGINE_TIMEOUT = 2

_LIVE: dict[str, "Communicator"] = {}


class Engine(Protocol):
    """What carries the data when ranks share no memory. Every Group is one."""

    rank: int
    size: int
    members: tuple[int, ...]
    engine: str

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None: ...

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None: ...


class CommunicatorFault(PeerError):
    """A call failed because ranks disagreed, or one of them died or never came."""

    def __init__(self, error: DeviceError, kind: str, culprits: Sequence[int] = ()) -> None:
        super().__init__(str(error), culprits)
        self.code = error.code
        self.detail = error.detail
        self.kind = kind


class Communicator:
    def __init__(self, acl: Acl, handle: int, ranks: Engine, transport: str) -> None:
        self._acl = acl
        self.handle = handle
        self.rank = ranks.rank
        self.size = ranks.size
        self.members = ranks.members
        self.transport = transport
        self.callbacks: tuple[Any, ...] = ()
        name = ctypes.create_string_buffer(COMM_NAME_BYTES)
        acl.call("HcclGetCommName", handle, name)
        self.name = name.value.decode()
        _LIVE[self.name] = self

    def status(self) -> dict[str, Any]:
        """This communicator's entry in commOpsStatus; empty under CANN. Any thread may ask."""
        if not self._acl.is_ours:
            return {}
        entries = json.loads(self._acl.commOpsStatus().decode(errors="replace"))["communicators"]
        return next((entry for entry in entries if entry["name"] == self.name), {})

    def destroy(self) -> None:
        if _LIVE.pop(self.name, None):
            self._acl.call("HcclCommDestroy", self.handle)


def connect_by_root_info(acl: Acl, group: Group) -> Communicator:
    root = ctypes.create_string_buffer(ROOT_INFO_BYTES)
    if group.rank == 0:
        acl.call("HcclGetRootInfo", root)
    root.raw = bytes.fromhex(group.all_gather(root.raw.hex() if group.rank == 0 else None)[0])
    handle = acl.new_handle("HcclCommInitRootInfo", group.size, root, group.rank)
    return Communicator(acl, handle, group, "hccl")


def connect_by_engine(acl: Acl, engine: Engine, *, share_memory: bool = True) -> Communicator:
    """The runtime may use `engine` from its stream's thread, so nothing else should."""
    gather = _callback(acl, engine.all_gather_bytes, 1, engine.size)
    scatter = _callback(acl, engine.all_to_all_bytes, engine.size, engine.size)
    try:
        handle = acl.new_handle(
            "commOpsCommInitEngine", engine.size, engine.rank, gather, scatter, share_memory
        )
    except DeviceError as error:
        raise explain(error) from None
    shared = acl.commOpsCommSharesMemory(handle) == 1
    communicator = Communicator(acl, handle, engine, SHARED_MEMORY if shared else engine.engine)
    if not shared:
        communicator.callbacks = (gather, scatter)
    return communicator


def explain(error: DeviceError) -> Exception:
    """A CommunicatorFault if other ranks caused `error`, else `error` itself."""
    if error.code == PARAM_INVALID:
        for communicator in list(_LIVE.values()):
            fault = communicator.status().get("fault") or {}
            if fault.get("kind") == "disagreement" and fault["message"] in error.detail:
                culprits = [communicator.members[rank] for rank in fault["culprits"]]
                return CommunicatorFault(error, "disagreement", culprits)
    kinds = {SYNC_TIMEOUT: "timeout", ENGINE_FAILURE: "link", PEER_FAILURE: "death"}
    return CommunicatorFault(error, kinds[error.code]) if error.code in kinds else error


def runtime_facts() -> Facts:
    """A probe for Progress.watch: whether our runtime moves, and whom it waits for."""
    facts: Facts = {}
    for communicator in list(_LIVE.values()):
        status = communicator.status()
        if status:
            facts["counter"] = communicator._acl.commOpsProgress()
        if status.get("in_call"):
            facts["waiting_for"] = [communicator.members[rank] for rank in status["waiting_for"]]
            facts["detail"] = f"in {status['operator']}, after {status['exchanges']} exchanges"
    return facts


def _callback(
    acl: Acl, move: Callable[[memoryview, memoryview], None], sent: int, received: int
) -> Any:
    # The engine keeps its own deadline: a process group has one, and a job has its supervisors.
    def collective(send: int, receive: int, block: int, _timeout: float) -> int:
        try:
            move(host_array(send, sent * block).data, host_array(receive, received * block).data)
        except BaseException as error:  # An exception cannot cross the C frames.
            acl.commOpsRecordError(f"{type(error).__name__}: {error}".encode(errors="replace"))
            return _ENGINE_TIMEOUT if "timed out" in str(error).lower() else _ENGINE_FAILED
        return 0

    return EngineCollective(collective)
