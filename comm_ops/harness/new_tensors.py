"""The tensors that a `TorchOp` allocates in C++. They are poisoned and guarded like any output."""

import contextlib
import ctypes
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.checking import poison
from comm_ops.devices import Buffer, Device
from comm_ops.devices.direct import Role, describe_memory, forget_memory
from comm_ops.harness.guarded import BLOCK_BYTES, Guarded
from comm_ops.harness.guards import GuardPlan, Site
from comm_ops.results import Problem

_Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint64)


@dataclass
class _Allocation:
    buffer: Buffer
    guarded: Guarded
    description: int


class NewTensors:
    def __init__(self, device: Device, library: ctypes.CDLL) -> None:
        self._device, self._library = device, library
        library.comm_ops_torch_take_released.restype = ctypes.c_void_p
        self._live: dict[int, _Allocation] = {}
        self._problems: list[Problem] = []
        self._number = 0

    @contextlib.contextmanager
    def supplied(self, call: Call, rank: int, output_sizes: Collection[int]) -> Iterator[None]:
        """Which tensor becomes an output shows only in the end, so its size must tell."""
        self._number, count = call.number, 0
        errors: list[BaseException] = []

        def allocate(nbytes: int) -> int | None:
            nonlocal count
            count += 1
            name = f"new tensor {count} ({nbytes} bytes)"
            plan = GuardPlan.of(call, rank, name, np.dtype("float32"), written=True)
            try:
                return self._allocate(name, nbytes, plan, nbytes in output_sizes)
            except BaseException as error:  # It cannot pass through C++.
                errors.append(error)
                return None

        callback = _Allocate(allocate)
        self._library.comm_ops_torch_supply_memory(callback)
        try:
            yield
        finally:
            self._library.comm_ops_torch_supply_memory(None)
        if errors:
            raise errors[0]

    def name(self, address: int, output: str) -> None:
        """The findings that were made meanwhile get the output's name too."""
        if (allocation := self._live.get(address)) and self._device.simulator:
            self._device.simulator.rename(allocation.guarded.name, output)
            allocation.guarded.name = output

    def damage(self) -> list[Problem]:
        """Since the last time, also to the tensors that the operator keeps."""
        self._free_released()
        problems, self._problems = self._problems, []
        for allocation in self._live.values():
            problems += allocation.guarded.damage(self._number, padded=True)
        return problems

    def _allocate(self, name: str, nbytes: int, plan: GuardPlan, may_be_output: bool) -> int:
        self._free_released()
        site = Site(self._device.allocate, nbytes, self._device.name)
        guarded = Guarded(name, site, nbytes, plan)
        guarded.fill(poison.OUTPUT)
        address = site.memory.address + guarded.start
        role, padding = Role.OUTPUT if may_be_output else Role.WORKSPACE, -nbytes % BLOCK_BYTES
        description = describe_memory(name, address, nbytes, role, padding, poison.OUTPUT)
        self._live[address] = _Allocation(site.memory, guarded, description)
        return address

    def _free_released(self) -> None:
        while address := self._library.comm_ops_torch_take_released():
            allocation = self._live.pop(address)
            self._problems += allocation.guarded.damage(self._number, padded=True)
            forget_memory(allocation.description)
            allocation.buffer.free()
