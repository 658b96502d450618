"""The communicator under test, and what the runtime knows when it fails."""

import contextlib
import ctypes
import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from comm_ops.abi.interrupts import hold, interruption_behind
from comm_ops.abi.library import (
    COMM_NAME_BYTES,
    ENGINE_FAILURE,
    PARAM_INVALID,
    PEER_FAILURE,
    ROOT_INFO_BYTES,
    SYNC_TIMEOUT,
    Acl,
    CallNotes,
    EngineFunctions,
    PostNotice,
    StoringCollective,
    UnevenCollective,
)
from comm_ops.control.group import Group
from comm_ops.control.progress import Facts, PeerError
from comm_ops.devices.memory import host_array
from comm_ops.errors import DeviceError

SHARED_MEMORY = "shared memory"
_ENGINE_FAILED = 1
_ENGINE_TIMEOUT = 2
_ENGINE_INTERRUPTED = 3
_KINDS_WITH_CULPRITS = ("disagreement", "rejection", "refusal", "abort", "interrupt")

# By identity, since ranks that are threads of one process share the name.
_LIVE: dict[int, "Communicator"] = {}


class Engine(Protocol):
    """What carries the data when ranks share no memory. Every Group is one."""

    rank: int
    size: int
    members: tuple[int, ...]
    engine: str

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None: ...

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None: ...


@runtime_checkable
class UnevenEngine(Engine, Protocol):
    """Without this, the runtime pads an uneven exchange."""

    def all_to_all_uneven_bytes(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None: ...


@runtime_checkable
class WatchfulEngine(Engine, Protocol):
    """An engine whose waits the runtime can end, and which passes notices between ranks."""

    timeout: float
    timeout_setting: str
    poll: Callable[[bytes | None], None]

    def post_notice(self, notice: bytes) -> None: ...

    def joined(self, *, shares_memory: bool) -> None: ...


class WaitEnded(Exception):
    """The runtime has told an engine to stop waiting."""

    def __init__(self, result: int) -> None:
        super().__init__("timed out" if result == _ENGINE_TIMEOUT else "interrupted")
        self.result = result


class CommunicatorFault(PeerError):
    """A call failed because ranks disagreed, or one of them refused it, died or never came."""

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
        self.notes = CallNotes()
        """What the ranks compare besides the arguments; see CommOpsCallNotes."""
        _LIVE[id(self)] = self

    def refuse(self, reason: str) -> None:
        """This rank will not make its next call. Peers that make it get an error. Never waits."""
        self._tell("commOpsCommRefuse", reason)

    def reject(self, call: str, reason: str) -> None:
        """Fail the call that peers make, and leave the communicator usable. It waits for them."""
        self._tell("commOpsCommReject", call, reason)

    def abort(self, reason: str) -> None:
        """Break the communicator for all ranks. Any thread may."""
        self._tell("commOpsCommAbort", reason)

    def _tell(self, function: str, *texts: str) -> None:
        # The caller is on its way out with an error of its own, and the group may be gone by now.
        with contextlib.suppress(DeviceError):
            self._acl.call(
                function, self.handle, *(text.encode(errors="replace") for text in texts)
            )

    def status(self) -> dict[str, Any]:
        """This communicator's entry in commOpsStatus; empty under CANN. Any thread may ask."""
        if not self._acl.is_ours:
            return {}
        entries = json.loads(self._acl.commOpsStatus().decode(errors="replace"))["communicators"]
        return next((entry for entry in entries if entry["name"] == self.name), {})

    def destroy(self) -> None:
        if _LIVE.pop(id(self), None):
            self._acl.call("HcclCommDestroy", self.handle)


def connect_by_root_info(acl: Acl, group: Group) -> Communicator:
    root = ctypes.create_string_buffer(ROOT_INFO_BYTES)
    if group.rank == 0:
        acl.call("HcclGetRootInfo", root)
    root.raw = bytes.fromhex(group.all_gather(root.raw.hex() if group.rank == 0 else None)[0])
    handle = acl.new_handle("HcclCommInitRootInfo", group.size, root, group.rank)
    return Communicator(acl, handle, group, "hccl")


def connect_by_engine(acl: Acl, engine: Engine, *, share_memory: bool = True) -> Communicator:
    """The runtime may use `engine` from its stream's thread, so nothing else should.

    The caller has checks of its own, so it counts refusals itself: with Communicator.refuse, or
    by having the ranks agree before stage two.
    """
    functions = EngineFunctions(
        _callback(acl, engine.all_gather_bytes, 1, engine.size),
        _callback(acl, engine.all_to_all_bytes, engine.size, engine.size),
        allow_shared_memory=share_memory,
    )
    if isinstance(engine, WatchfulEngine):
        _watch(acl, engine, functions)
    try:
        handle = acl.new_handle("commOpsCommJoin", engine.size, engine.rank, functions)
    except DeviceError as error:
        raise explain(error) from None
    acl.call("commOpsCommCountRefusals", handle, False)
    shared = acl.commOpsCommSharesMemory(handle) == 1
    communicator = Communicator(acl, handle, engine, SHARED_MEMORY if shared else engine.engine)
    communicator.notes = CallNotes.from_address(acl.new_handle("commOpsCommGetNotes", handle))
    if not shared:
        communicator.callbacks = (functions,)
        if isinstance(engine, UnevenEngine):
            communicator.callbacks += (_uneven_callback(acl, engine),)
            acl.call("commOpsCommSetUnevenAllToAll", handle, communicator.callbacks[-1])
    if isinstance(engine, WatchfulEngine):
        try:
            engine.joined(shares_memory=shared)
        except BaseException:
            communicator.destroy()
            raise
    return communicator


def explain(error: DeviceError) -> BaseException:
    """A CommunicatorFault if other ranks caused `error`, else `error` itself.

    If a signal handler raised during the wait, it is that exception, with the fault as its cause.
    """
    explained = _fault_behind(error) or error
    return interruption_behind(explained) or explained


def _fault_behind(error: DeviceError) -> CommunicatorFault | None:
    if error.code in (PARAM_INVALID, PEER_FAILURE):
        for communicator in list(_LIVE.values()):
            fault = communicator.status().get("fault") or {}
            if fault.get("kind") in _KINDS_WITH_CULPRITS and fault["message"] in error.detail:
                culprits = [communicator.members[rank] for rank in fault["culprits"]]
                return CommunicatorFault(error, fault["kind"], culprits)
    kinds = {SYNC_TIMEOUT: "timeout", ENGINE_FAILURE: "link", PEER_FAILURE: "death"}
    return CommunicatorFault(error, kinds[error.code]) if error.code in kinds else None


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


def _watch(acl: Acl, engine: WatchfulEngine, functions: EngineFunctions) -> None:
    def poll(notice: bytes | None) -> None:
        if result := acl.commOpsEnginePoll(notice):
            raise WaitEnded(result)

    def post(notice: bytes) -> None:
        # Without it, peers still learn of a refusal in the next call, and of a fault in time.
        with contextlib.suppress(RuntimeError):
            engine.post_notice(notice)

    engine.poll = poll
    functions.post_notice = PostNotice(post)
    functions.timeout_seconds = engine.timeout
    functions.timeout_setting = engine.timeout_setting.encode()


def _callback(
    acl: Acl, move: Callable[[memoryview, memoryview], None], sent: int, received: int
) -> Any:
    def collective(send: int, receive: int, block: int) -> None:
        move(host_array(send, sent * block).data, host_array(receive, received * block).data)

    return StoringCollective(_storing_its_result(acl, collective))


def _uneven_callback(acl: Acl, engine: UnevenEngine) -> Any:
    def collective(send: int, sent: Any, receive: int, received: Any) -> None:
        sent, received = sent[: engine.size], received[: engine.size]
        source, target = host_array(send, sum(sent)).data, host_array(receive, sum(received)).data
        engine.all_to_all_uneven_bytes(source, sent, target, received)

    return UnevenCollective(_storing_its_result(acl, collective))


def _storing_its_result(acl: Acl, collective: Callable[..., None]) -> Callable[..., None]:
    def run(*arguments: Any) -> None:
        result = arguments[-1]
        try:
            collective(*arguments[:-1])
            result[0] = 0
        except WaitEnded as ended:
            result[0] = ended.result
        except Exception as error:  # An exception cannot cross the C frames.
            acl.commOpsRecordError(f"{type(error).__name__}: {error}".encode(errors="replace"))
            result[0] = _ENGINE_TIMEOUT if "timed out" in str(error).lower() else _ENGINE_FAILED
        except BaseException as interruption:
            hold(interruption)
            result[0] = _ENGINE_INTERRUPTED

    return run
