"""One rank's device: a card and a stream, with their memory and communicators."""

import ctypes
import math
import os
from typing import TYPE_CHECKING

from comm_ops.abi.library import HBM_MEMORY, Acl
from comm_ops.control.group import Group
from comm_ops.declaration.socs import SOCS
from comm_ops.devices import cann
from comm_ops.devices.communicator import (
    Communicator,
    connect_by_engine,
    connect_by_root_info,
    explain,
)
from comm_ops.devices.debugger_gate import under_debugger
from comm_ops.devices.memory import Buffer
from comm_ops.devices.runtime import load_runtime
from comm_ops.devices.selection import choose_card, choose_soc
from comm_ops.errors import DeviceError, UsageError
from comm_ops.options import RunOptions

if TYPE_CHECKING:
    from comm_ops.devices.simulator import Simulator

_FOR_EVER = -1


class Device:
    def __init__(self, acl: Acl, name: str, soc: str | None, card: int, timeout: float = 0) -> None:
        self.acl = acl
        self.name = name
        self.soc = soc
        self.card = card
        self.simulator: Simulator | None = None
        self._timeout_ms = min(math.ceil(timeout * 1000), 2**31 - 1) or _FOR_EVER
        self._communicators: list[Communicator] = []
        try:
            acl.call("aclrtSetDevice", card)
            self.stream = acl.new_handle("aclrtCreateStream")
        except DeviceError as error:
            raise UsageError(f"cannot open card {card}: {error} (try `comm-ops doctor`)") from None

    @property
    def torch_device(self) -> str:
        return f"npu:{self.card}" if self.name == "npu" else "cpu"

    @property
    def notes(self) -> list[str]:
        """What the summary must say about this device."""
        if self.name == "npu" and self.acl.is_ours:
            return ["these are comm-ops' libraries laid out as CANN: no card was used"]
        return []

    def use_cores(self, cores: int | None) -> None:
        """Simulate the chip's model that has so many vector cores, or its default one."""
        assert self.soc
        self.acl.call("commOpsSetSoc", self.soc.encode(), SOCS[self.soc].vector_cores(cores))

    def allocate(self, nbytes: int) -> Buffer:
        return Buffer(self.acl, nbytes, host_visible=self.name != "npu")

    def free_memory(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.acl.call("aclrtGetMemInfo", HBM_MEMORY, ctypes.byref(free), ctypes.byref(total))
        return free.value

    def communicator(self, group: Group, *, share_memory: bool = True) -> Communicator:
        """Collective over `group`."""
        if self.name == "npu":
            made = connect_by_root_info(self.acl, group)
        else:
            own = group.split([range(group.size)])
            assert own is not None
            made = connect_by_engine(self.acl, own, share_memory=share_memory)
        self._communicators.append(made)
        return made

    def synchronize(self) -> None:
        function = "aclrtSynchronizeStreamWithTimeout"
        self.check(function, getattr(self.acl, function)(self.stream, self._timeout_ms))

    def check(self, function: str, code: int) -> None:
        """Raise for a non-zero status: CommunicatorFault if peers caused it, else DeviceError."""
        if code:
            detail = self.acl.recent_error()
            if self.name == "npu":
                detail += f" (CANN's logs are in {cann.log_folder()}; try `comm-ops doctor`)"
            raise explain(DeviceError(function, code, detail))

    def close(self) -> None:
        while self._communicators:
            self._communicators.pop().destroy()
        if self.stream:
            self.acl.call("aclrtDestroyStream", self.stream)
            self.stream = 0
            self.acl.call("aclrtResetDevice", self.card)


def open_device(name: str, options: RunOptions, local_rank: int) -> Device:
    """Open a rank's device in a job. Find the operator first: CANN reads its variables once."""
    soc = choose_soc(name, options)
    card = choose_card(name, options, local_rank)
    if name == "npu":
        limit_hccl_wait(options.timeout)
        if options.debug:
            cann.expect_debug_builds()
        return Device(cann.load_cann(), name, soc, card, options.timeout)
    acl = load_runtime()
    # The job ends hangs itself; a deadline here would trip on a peer that is only slow.
    acl.call("commOpsSetTimeout", 0)
    acl.commOpsSetSimulation(name == "sim")
    if soc is None:
        return Device(acl, name, soc, card)
    from comm_ops.devices.simulator import Simulator

    acl.call("commOpsSetSoc", soc.encode(), SOCS[soc].vector_cores(options.cores))
    device = Device(acl, name, soc, card)
    device.simulator = Simulator()
    device.simulator.configure(seed=options.schedule_seed, sanitize=options.sanitize)
    device.simulator.limit_time(0 if under_debugger() else options.timeout)
    return device


def limit_hccl_wait(seconds: float) -> None:
    """HCCL waits half an hour by default. The user's own setting stands."""
    os.environ.setdefault("HCCL_EXEC_TIMEOUT", str(math.ceil(seconds)))
