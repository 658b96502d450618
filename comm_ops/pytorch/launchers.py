"""Runs one kind of call (shapes, strides, dtypes, attributes) again and again on host tensors."""

import contextlib
import ctypes
import functools
import itertools
import struct
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

from comm_ops.abi.arguments import Arguments, TensorArgument
from comm_ops.declaration import Attribute
from comm_ops.declaration.shapes import Shape
from comm_ops.devices.memory import Buffer, host_array
from comm_ops.devices.operator import OperatorLibrary, StagedCall
from comm_ops.pytorch.checks import Inputs
from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.kernels import choice
from comm_ops.pytorch.resolving import dtype_name
from comm_ops.pytorch.threads import THIS_THREAD

Lists = Mapping[str, Sequence[str]]
"""The names of each tensor list's elements."""
# What commOpsPrepareCall can pass.
_MOST_WORDS, _MOST_REALS = 38, 8
_NOT_A_LIST = -1


def describe(tensor: torch.Tensor, address: int, offset: int = 0) -> TensorArgument:
    strides = None if tensor.is_contiguous() else tensor.stride()
    return TensorArgument(address, tuple(tensor.shape), dtype_name(tensor), strides, offset)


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


class CpuLauncher:
    """Both stages in one foreign call, on the tensors' own memory."""

    def __init__(
        self,
        library: OperatorLibrary,
        connection: Connection,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
    ) -> None:
        self.connection = connection
        device, acl = connection.device("cpu"), library.acl
        self.check = functools.partial(device.check, library.operator.aclnn_name)
        self.runtime = acl.libraries[0]
        given = {name: describe(tensor, tensor.data_ptr()) for name, tensor in tensors.items()}
        arguments = library.arguments({**given, **attributes}, connection.communicator())
        handles = [arguments.tensors[name] for name in tensors]
        words, reals = _words_and_reals(library, arguments)
        self.call = ctypes.c_void_p(
            acl.new_handle(
                "commOpsPrepareCall",
                *(ctypes.cast(stage, ctypes.c_void_p) for stage in (library.first, library.second)),
                *((ctypes.c_uint64 * len(words))(*words), len(words)),
                *((ctypes.c_double * len(reals))(*reals), len(reals)),
                *((ctypes.c_void_p * len(handles))(*handles), len(handles)),
                device.stream,
            )
        )
        weakref.finalize(self, _destroy, acl, self.call, arguments).atexit = False
        self._pack_addresses = struct.Struct(f"{len(handles)}P").pack
        # Without argtypes ctypes converts nothing, which is a third quicker.
        self._run = self.runtime["commOpsRunCall"]

    def launch(self, inputs: Inputs, outputs: Inputs, addresses: Sequence[int]) -> None:
        connection = self.connection
        try:
            if not connection.lock.acquire(False):
                connection.wait_for_lock()
            if connection.caller is not THIS_THREAD.token:
                connection.admit()
            code = self._run(self.call, self._pack_addresses(*addresses))
        finally:
            try:  # noqa: SIM105
                connection.lock.release()
            except RuntimeError:
                pass  # Ctrl-C ended the wait for it.
        if code:
            self.check(code)


class ResizingLauncher(CpuLauncher):
    """One prepared call for any lengths of its contiguous tensors, and any values of `varying`."""

    def __init__(
        self,
        library: OperatorLibrary,
        connection: Connection,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
        varying: Collection[Attribute],
    ) -> None:
        super().__init__(library, connection, tensors, attributes)
        words = [slot.declared for slot in library.binding.slots if slot.c.type != "double"]
        self._varying = [
            (index, words.index(each), each.is_list)
            for index, each in enumerate(library.operator.attributes)
            if each in varying and each in words
        ]
        self._resize = self.runtime["commOpsResizeCall"]
        self._sizes = b""

    def encode(self, shapes: Sequence[Shape], attributes: Sequence[Any]) -> bytes:
        """As commOpsResizeCall reads them."""
        numbers = [*itertools.chain(*shapes)]
        for index, word, is_list in self._varying:
            value = attributes[index]
            numbers += (word, len(value), *value) if is_list else (word, _NOT_A_LIST, value)
        return struct.pack(f"{len(numbers)}q", *numbers)

    def launch_resized(
        self, sizes: bytes, inputs: Inputs, outputs: Inputs, addresses: Sequence[int]
    ) -> None:
        lock = self.connection.lock
        try:
            if not lock.acquire(False):
                self.connection.wait_for_lock()
            if sizes != self._sizes:
                self._sizes = b""
                if code := self._resize(self.call, sizes, len(sizes) // 8):
                    self.check(code)
                self._sizes = sizes
            self.launch(inputs, outputs, addresses)
        finally:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:
                pass  # Ctrl-C ended the wait for it.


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
        self._names, self._written = list(tensors), written
        self._attributes = attributes
        self._lists = lists
        self._outputs = {output.name for output in library.operator.outputs}

    def launch(self, inputs: Inputs, outputs: Inputs, addresses: Sequence[int]) -> None:
        given = [tensor for tensor in (*inputs, *outputs) if tensor is not None]
        tensors = dict(zip(self._names, given, strict=True))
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
                copies = {name: allocate(tensor.nbytes) for name, tensor in tensors.items()}
            self._run(tensors, copies, allocate)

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
        values = {**packed(described, self._lists), **self._attributes}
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
