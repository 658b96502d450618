"""The simulator's launches and cores, read from native/sim/core/debug_state.h's records."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

import gdb

NOT_STARTED, RUNNING, READY, WAITING, FINISHED = range(5)
LOCAL_SPACES = ("UB", "L1", "L0A", "L0B", "L0C", "BT", "FB")
"""In the order of the records. msDebug has all these names but BT, the bias table."""

_HOST_LIBRARIES = ("libc.so", "libc-", "libpthread", "libstdc++", "libgcc", "libcomm_ops_runtime")
foreign_folders = ["comm_ops/native/", "/usr/include/", "/usr/lib/"]
"""A source file whose path holds one of these is no part of an operator."""


class Memory(NamedTuple):
    host: int
    size: int


class Launch:
    def __init__(self, record: gdb.Value) -> None:
        self.kernel = record["kernel_name"].string()
        self.device = int(record["device"])
        self.stream = int(record["stream"])
        self.task = int(record["task"])
        self.cores = [Core(self, record["cores"][i]) for i in range(int(record["core_count"]))]


class Core:
    def __init__(self, launch: Launch, pointer: gdb.Value) -> None:
        record = pointer.dereference()
        record.fetch_lazy()
        self.launch = launch
        self.address = int(pointer)
        self.kind = "aic" if record["is_cube"] else "aiv"
        self.number = int(record["core_id"])
        self.block = int(record["block"])
        self.thread_id = int(record["thread_id"])
        self.state = int(record["state"])
        self._record = record
        self._last_call = record["last_call"]

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"

    def memory(self, space: str) -> Memory:
        """Its size is 0 if this kind of core does not have it."""
        if space == "UB":
            return Memory(int(self._record["ub"]), int(self._record["ub_bytes"]))
        record = self._record["cube_memories"][LOCAL_SPACES.index(space) - 1]
        return Memory(int(record["data"]), int(record["bytes"]))

    def require_memory(self, space: str) -> Memory:
        memory = self.memory(space)
        if not memory.size:
            raise gdb.GdbError(f"{self} has no {space}. Focus a cube core with `ascend aic N`.")
        return memory

    def ub_offset(self, address: int) -> int | None:
        """None outside UB. A kernel's pointers lead into mirrors of it: see core/addresses.h."""
        ub = self.memory("UB")
        mirror, offset = divmod(address - ub.host, 1 << 40)
        return offset if 0 <= mirror <= 30 and offset < ub.size else None

    @property
    def key(self) -> tuple[int, int, str]:
        """Threads and records are reused, so only this names a core of one launch."""
        return self.launch.device, self.launch.task, str(self)

    @property
    def thread(self) -> gdb.InferiorThread:
        for thread in gdb.selected_inferior().threads():
            if thread.ptid[1] == self.thread_id:
                return thread
        raise gdb.GdbError(f"{self} has no thread yet")

    @property
    def has_focus(self) -> bool:
        return gdb.selected_thread().ptid[1] == self.thread_id

    @property
    def activity(self) -> str:
        if self.state == WAITING and int(self._last_call):
            return f"waits in {self._last_call.string()}"
        return ("not started", "running", "ready", "waiting", "finished")[self.state]


def launches() -> list[Launch]:
    """Those now running in this process, by device."""
    symbol = gdb.lookup_global_symbol("comm_ops_sim_launches")
    if symbol is None or gdb.selected_thread() is None:
        return []
    found = []
    pointer = symbol.value()
    while int(pointer):
        found.append(Launch(pointer.dereference()))
        pointer = pointer["next"]
    return sorted(found, key=lambda launch: (launch.device, launch.task))


def running_launches() -> list[Launch]:
    found = launches()
    if not found:
        raise gdb.GdbError("No kernel is running. Set a breakpoint in one (b FILE:LINE), then run.")
    return found


def focused_core() -> Core | None:
    """The core of gdb's selected thread."""
    return next((core for each in launches() for core in each.cores if core.has_focus), None)


def require_focus() -> Core:
    running_launches()
    core = focused_core()
    if core is None:
        raise gdb.GdbError("No core has the focus. Choose one with `ascend aiv N`.")
    return core


def frames() -> Iterator[gdb.Frame]:
    """The selected thread's, innermost first."""
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame is not None:
        yield frame
        frame = frame.older()


def is_operator_code(frame: gdb.Frame) -> bool:
    source = frame.find_sal().symtab
    library = os.path.basename(gdb.solib_name(frame.pc()) or "")
    if source is None or library.startswith(_HOST_LIBRARIES):
        return False
    return not any(folder in source.fullname() for folder in foreign_folders)


def operator_frame() -> gdb.Frame | None:
    """The innermost frame of the selected thread that is in the operator's own source."""
    return next(filter(is_operator_code, frames()), None)
