"""The library of a directly launched operator, and what the simulator is told about its calls."""

import contextlib
import ctypes
import enum
import re
from collections.abc import Iterator, Sequence
from typing import Any

from comm_ops.abi.binding import REALS, STRING
from comm_ops.abi.header import CParameter
from comm_ops.abi.host_function import NUMBERS, WHOLE_NUMBERS, BoundFunction, c_type_of, is_pointer
from comm_ops.devices.communicator import Communicator
from comm_ops.devices.device import Device
from comm_ops.devices.simulator import load_simulator
from comm_ops.errors import UsageError
from comm_ops.packaging.elf import exports_of
from comm_ops.packaging.provider import Provider

_SIZE, _ADDRESS = ctypes.c_uint64, ctypes.c_void_p


class Role(enum.IntEnum):
    """As in native/sim/core/launch.h."""

    INPUT = 0
    OUTPUT = 1
    IN_OUT = 2
    WORKSPACE = 3


def describe_memory(
    name: str, address: int, nbytes: int, role: Role, padding: int = 0, poison: int = 0
) -> int:
    """Launches know it by this name and these bounds, until the result is forgotten."""
    describe = load_simulator().comm_ops_sim_describe
    describe.restype = _SIZE
    extent = (_ADDRESS(address), _SIZE(nbytes))
    return describe(name.encode(), *extent, int(role), _SIZE(padding), ctypes.c_uint16(poison))


def forget_memory(description: int) -> None:
    load_simulator().comm_ops_sim_forget(_SIZE(description))


@contextlib.contextmanager
def launches_held() -> Iterator[None]:
    load_simulator().comm_ops_sim_hold_launches(1)
    try:
        yield
    finally:
        load_simulator().comm_ops_sim_hold_launches(0)


class SymmetricHeap:
    """shmem's heap, over one communicator. Every method is collective."""

    def __init__(self, device: Device, communicator: Communicator, nbytes: int) -> None:
        self.communicator, self._device, self._nbytes = communicator, device, nbytes
        self._block = 0
        attach = load_simulator().comm_ops_sim_shmem_attach
        device.check("aclshmemx_init_attr", attach(communicator.name.encode(), _SIZE(nbytes)))

    def whole(self) -> int:
        """All of it as one block, which is zeroed once."""
        if not self._block:
            allocate = load_simulator().comm_ops_sim_shmem_calloc
            allocate.restype = _ADDRESS
            self._block = allocate(_SIZE(self._nbytes)) or 0
            if not self._block:
                raise UsageError(f"symmetric_bytes: {self._device.acl.recent_error()}")
        return self._block

    def close(self) -> None:
        self._device.check("aclshmem_finalize", load_simulator().comm_ops_sim_shmem_detach())


class LoadedFunction:
    def __init__(self, provider: Provider, name: str, bound: BoundFunction) -> None:
        self.name, self.bound = name, bound
        self._function = provider.load()[symbol_of(provider, name)]
        self._function.restype = WHOLE_NUMBERS.get(bound.definition.result)
        self._function.argtypes = [c_type_of(parameter) for parameter, _ in bound.slots]

    def too_large(self, values: Sequence[Any]) -> str | None:
        """ctypes would cut such a number short without a word."""
        for (parameter, _), value in zip(self.bound.slots, values, strict=True):
            kind = WHOLE_NUMBERS.get(parameter.type)
            if kind and kind(self._converted(parameter, value)).value != value:
                return f"{parameter.name} would be {value}, which is no {parameter.type}"
        return None

    def __call__(self, values: Sequence[Any]) -> int:
        """Its status, or 0 if it has none."""
        pairs = zip(self.bound.slots, values, strict=True)
        return self._function(*(self._converted(c, value) for (c, _), value in pairs)) or 0

    def _converted(self, parameter: CParameter, value: Any) -> Any:
        try:
            if isinstance(value, str) and parameter.type == STRING:
                return value.encode()
            if isinstance(value, tuple | list) and is_pointer(parameter):
                return (NUMBERS[parameter.type[:-1]] * len(value))(*value)
            if parameter.type == STRING and value is not None:
                return ctypes.cast(value.__index__(), ctypes.c_char_p)
            if value is None and is_pointer(parameter):
                return None
            return float(value) if parameter.type in REALS else value.__index__()
        except (AttributeError, KeyError, TypeError, ValueError):
            raise UsageError(f"{self.name} cannot be given {value!r} as {parameter}") from None


def symbol_of(provider: Provider, name: str) -> str:
    """With C linkage or C++'s, and in the second case in whichever namespace."""
    *spaces, last = name.split("::")
    exports = exports_of(provider.library)
    mangled = "".join(f"{len(part)}{part}" for part in (*spaces, last))
    pattern = re.compile(rf"_Z{mangled}.+|_ZN(\d\w*)?{mangled}E.+")
    found = [last] if last in exports else sorted(filter(pattern.fullmatch, exports))
    if len(found) != 1:
        reason = "several functions of that name" if found else "no such function"
        raise UsageError(
            f"{name} cannot be called: {provider.description} exports {reason}. Is it inside an "
            '#if, a class or an unnamed namespace? Define it as extern "C"'
        )
    return found[0]
