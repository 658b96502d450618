"""Runs one kind of call (shapes, strides, dtypes, attributes) again and again on host tensors."""

import contextlib
import ctypes
import functools
import itertools
import struct
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from comm_ops.abi.arguments import Arguments, TensorArgument
from comm_ops.declaration.shapes import Shape
from comm_ops.devices.memory import Buffer, host_array
from comm_ops.devices.operator import OperatorLibrary, StagedCall
from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.extension import address_of, uncompiled
from comm_ops.pytorch.kernels import choice
from comm_ops.pytorch.leading_axes import folded
from comm_ops.pytorch.resolving import dtype_name
from comm_ops.pytorch.size_checks import varying_attributes

Tensors = tuple[torch.Tensor, ...]
Lists = Mapping[str, Sequence[str]]
"""The names of each tensor list's elements."""
# What commOpsPrepareCall can pass.
_MOST_WORDS, _MOST_REALS = 38, 8
_NOT_A_LIST = -1


def describe(tensor: torch.Tensor, address: int, offset: int = 0) -> TensorArgument:
    strides = None if tensor.is_contiguous() else tensor.stride()
    return TensorArgument(address, tuple(tensor.shape), dtype_name(tensor), strides, offset)


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype


def packed(described: Mapping[str, TensorArgument], lists: Lists | None) -> dict[str, Any]:
    """Adds each list under its own name, but for an output that overwrites an input."""
    whole = {
        name: [described[each] for each in names]
        for name, names in (lists or {}).items()
        if described.keys() >= set(names)
    }
    return {**described, **whole}


def fits_one_call(library: OperatorLibrary) -> bool:
    """commOpsPrepareCall passes words and doubles. A C float is neither."""
    types = [slot.c.type for slot in library.binding.slots]
    reals = types.count("double")
    return "float" not in types and reals <= _MOST_REALS and len(types) - reals <= _MOST_WORDS


class Launcher(Protocol):
    def launch(self, tensors: Tensors) -> None:
        """Takes tensors like those that it was made with, in their order."""


class Resizable(Launcher, Protocol):
    def encode(self, given: Sequence[Any], new_shapes: Sequence[Shape]) -> object:
        """From what a SizeCheck took and gave. The extension passes it on with the tensors."""


@dataclass(frozen=True)
class RuntimeCall:
    """What the extension needs to do as `CpuLauncher.launch` does."""

    handle: int
    run: int
    resize: int
    """The addresses of commOpsRunCall and commOpsResizeCall."""
    connection: Connection
    acquire: Callable[[bool], bool]
    release: Callable[[], None]
    wait_for_lock: Callable[[], None]
    admit: Callable[[], None]
    check: Callable[[int], None]
    without_waiting: tuple[bool] = (False,)
    """The arguments of `acquire`."""


class CpuLauncher:
    """Both stages in one foreign call, on the tensors' own memory."""

    def __init__(
        self,
        library: OperatorLibrary,
        connection: Connection,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
    ) -> None:
        self._connection = connection
        device, acl = connection.device("cpu"), library.acl
        self._check = functools.partial(device.check, library.operator.aclnn_name)
        self._runtime = acl.libraries[0]
        given = {name: describe(tensor, tensor.data_ptr()) for name, tensor in tensors.items()}
        values = {**folded(library.operator, given), **attributes}
        arguments = library.arguments(values, connection.communicator())
        handles = [arguments.tensors[name] for name in tensors]
        words, reals = _words_and_reals(library, arguments)
        self._call = ctypes.c_void_p(
            acl.new_handle(
                "commOpsPrepareCall",
                *(ctypes.cast(stage, ctypes.c_void_p) for stage in (library.first, library.second)),
                *((ctypes.c_uint64 * len(words))(*words), len(words)),
                *((ctypes.c_double * len(reals))(*reals), len(reals)),
                *((ctypes.c_void_p * len(handles))(*handles), len(handles)),
                device.stream,
            )
        )
        weakref.finalize(self, _destroy, acl, self._call, arguments).atexit = False

    def launch(self, tensors: Tensors) -> None:
        addresses = (ctypes.c_void_p * len(tensors))(*(each.data_ptr() for each in tensors))
        with self._connection.turn():
            code = self._runtime.commOpsRunCall(self._call, addresses)
        self._check(code)

    def runtime_call(self) -> RuntimeCall:
        connection = self._connection
        return RuntimeCall(
            handle=address_of(self._call),
            run=address_of(self._runtime.commOpsRunCall),
            resize=address_of(self._runtime.commOpsResizeCall),
            connection=connection,
            acquire=connection.lock.acquire,
            release=connection.lock.release,
            wait_for_lock=uncompiled(connection.wait_for_lock),
            admit=uncompiled(connection.admit),
            check=uncompiled(self._check),
        )


class ResizingLauncher(CpuLauncher):
    """The extension gives it other lengths and varying attributes. `launch` is only for before."""

    def __init__(
        self,
        library: OperatorLibrary,
        connection: Connection,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
    ) -> None:
        super().__init__(library, connection, tensors, attributes)
        words = [slot.declared for slot in library.binding.slots if slot.c.type != "double"]
        varying = varying_attributes(library.operator)
        self._varying_count = len(varying)
        self._varying = [
            (index, words.index(each), each.is_list)
            for index, each in enumerate(varying, -len(varying))
            if each in words
        ]

    def encode(self, given: Sequence[Any], new_shapes: Sequence[Shape]) -> bytes:
        """As commOpsResizeCall reads it."""
        numbers = [*given[: len(given) - self._varying_count], *itertools.chain(*new_shapes)]
        for index, word, is_list in self._varying:
            value = given[index]
            numbers += (word, len(value), *value) if is_list else (word, _NOT_A_LIST, value)
        return struct.pack(f"{len(numbers)}q", *numbers)


class StagedLauncher:
    """One foreign call for each stage, which serves any prototype.

    For `sim` it copies through device memory, so that the sanitizer knows each tensor's bounds.
    """

    def __init__(
        self,
        library: OperatorLibrary,
        kernel: str,
        connections: Sequence[Connection | None],
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
        written: Collection[str],
        lists: Lists | None = None,
    ) -> None:
        """`connections` has one for each group, or None for an empty one after the first."""
        assert connections[0]
        self._library, self._kernel = library, kernel
        self._connection, self._connections = connections[0], connections
        self._connection.device(kernel)  # The first turn connects the group, which needs one.
        self._names, self._written = list(tensors), written
        self._attributes = attributes
        self._lists = lists
        self._outputs = {output.name for output in library.operator.outputs}

    def launch(self, tensors: Tensors) -> None:
        by_name = dict(zip(self._names, tensors, strict=True))
        with contextlib.ExitStack() as stack:
            for connection in filter(None, self._connections):
                stack.enter_context(connection.turn())
            device = self._connection.device(self._kernel)

            def allocate(nbytes: int) -> Buffer:
                buffer = device.allocate(nbytes)
                stack.callback(buffer.free)
                return buffer

            device.acl.commOpsSetSimulation(self._kernel == "sim")
            copies = {}
            if self._kernel == "sim":
                device.acl.call("commOpsSetSoc", choice().soc.encode(), choice().cores)
                copies = {name: allocate(tensor.nbytes) for name, tensor in by_name.items()}
            self._run(by_name, copies, allocate)

    def _run(
        self,
        tensors: Mapping[str, torch.Tensor],
        copies: Mapping[str, Buffer],
        allocate: Callable[[int], Buffer],
    ) -> None:
        device = self._connection.device(self._kernel)
        for name, copy in copies.items():
            if name.partition("[")[0] not in self._outputs and tensors[name].nbytes:
                copy.upload(host_array(tensors[name].data_ptr(), tensors[name].nbytes))
        described = {
            name: describe(tensor, copies[name].address if copies else tensor.data_ptr())
            for name, tensor in tensors.items()
        }
        values = {
            **packed(folded(self._library.operator, described), self._lists),
            **self._attributes,
        }
        communicators = [each.communicator() if each else None for each in self._connections]
        staged = StagedCall(device, self._library, values, *communicators)
        staged.launch(allocate(staged.workspace_size).address if staged.workspace_size else None)
        device.synchronize()
        for name in self._written if copies else ():
            ctypes.memmove(tensors[name].data_ptr(), copies[name].address, tensors[name].nbytes)


def _words_and_reals(
    library: OperatorLibrary, arguments: Arguments
) -> tuple[list[int], list[float]]:
    words, reals = [], []
    for slot, value in zip(library.binding.slots, arguments.values, strict=True):
        if slot.c.type == "double":
            reals.append(value)
        elif isinstance(value, bytes):
            words.append(ctypes.cast(ctypes.c_char_p(value), ctypes.c_void_p).value or 0)
        else:
            words.append(int(value or 0) % 2**64)
    return words, reals


def _destroy(acl: Any, call: ctypes.c_void_p, arguments: Arguments) -> None:
    acl.commOpsDestroyCall(call)
    arguments.release()
