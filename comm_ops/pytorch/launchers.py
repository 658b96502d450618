"""Runs one kind of call (shapes, strides, dtypes, attributes) again and again on host tensors."""

import ctypes
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from comm_ops.abi.arguments import Arguments, TensorArgument
from comm_ops.devices.memory import Buffer, host_array
from comm_ops.devices.operator import OperatorLibrary, StagedCall
from comm_ops.pytorch.checks import Inputs, dtype_name
from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.kernels import choice


def describe(tensor: torch.Tensor, address: int, offset: int = 0) -> TensorArgument:
    strides = None if tensor.is_contiguous() else tensor.stride()
    return TensorArgument(address, tuple(tensor.shape), dtype_name(tensor), strides, offset)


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
        self._device = connection.device("cpu")
        self._name = library.operator.aclnn_name
        acl = library.acl
        given = {name: describe(tensor, tensor.data_ptr()) for name, tensor in tensors.items()}
        arguments = library.arguments({**given, **attributes}, connection.communicator())
        handles = [arguments.tensors[name] for name in tensors]
        words, reals = _words_and_reals(library, arguments)
        self._call = ctypes.c_void_p(
            acl.new_handle(
                "commOpsPrepareCall",
                *(ctypes.cast(stage, ctypes.c_void_p) for stage in (library.first, library.second)),
                *((ctypes.c_uint64 * len(words))(*words), len(words)),
                *((ctypes.c_double * len(reals))(*reals), len(reals)),
                *((ctypes.c_void_p * len(handles))(*handles), len(handles)),
                self._device.stream,
            )
        )
        weakref.finalize(self, _destroy, acl, self._call, arguments).atexit = False
        self._addresses: Any = (ctypes.c_void_p * len(handles))()
        # Without argtypes ctypes converts nothing, which is a third quicker.
        self._run = acl.libraries[0]["commOpsRunCall"]

    def launch(self, inputs: Inputs, outputs: Inputs, addresses: Sequence[int]) -> None:
        with self._connection.lock:
            self._addresses[:] = addresses
            code = self._run(self._call, self._addresses)
        if code:
            self._device.check(self._name, code)

    def repeater(self, tensors: Sequence[torch.Tensor], result: Any) -> Callable[[], Any]:
        run, call, connection = self._run, self._call, self._connection
        self._kept_alive = tensors

        def launch() -> Any:
            if connection.closed:
                raise RuntimeError("the group of this plan was destroyed")
            if code := run(call, None):
                self._device.check(self._name, code)
            return result

        return launch


class SimLauncher:
    """Copies through device memory, as for a card, so the sanitizer knows each tensor's bounds."""

    def __init__(
        self,
        library: OperatorLibrary,
        connection: Connection,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
    ) -> None:
        self._library = library
        self._connection = connection
        self._names = list(tensors)
        self._attributes = attributes

    def launch(self, inputs: Inputs, outputs: Inputs, addresses: Sequence[int]) -> None:
        tensors = [tensor for tensor in (*inputs, *outputs) if tensor is not None]
        if self._connection.closed:
            raise RuntimeError("the group of this plan was destroyed")
        device = self._connection.device("sim")
        buffers: list[Buffer] = []
        with self._connection.lock:
            try:
                device.acl.commOpsSetSimulation(True)
                device.acl.call("commOpsSetSoc", choice().soc.encode(), choice().cores)
                buffers.extend(device.allocate(tensor.nbytes) for tensor in tensors)
                self._run(tensors, buffers)
            finally:
                for buffer in buffers:
                    buffer.free()

    def repeater(self, tensors: Sequence[torch.Tensor], result: Any) -> Callable[[], Any]:
        def launch() -> Any:
            self.launch(tensors, (), ())
            return result

        return launch

    def _run(self, tensors: Sequence[torch.Tensor], buffers: list[Buffer]) -> None:
        library, device = self._library, self._connection.device("sim")
        pairs = list(zip(tensors, buffers, strict=True))
        first_output = len(pairs) - len(library.operator.outputs)
        for tensor, buffer in pairs[:first_output]:
            buffer.upload(host_array(tensor.data_ptr(), tensor.nbytes))
        described = [describe(tensor, buffer.address) for tensor, buffer in pairs]
        values = {**dict(zip(self._names, described, strict=True)), **self._attributes}
        staged = StagedCall(device, library, values, self._connection.communicator())
        buffers.append(device.allocate(staged.workspace_size))
        staged.launch(buffers[-1].address if staged.workspace_size else None)
        device.synchronize()
        for tensor, buffer in pairs[first_output:]:
            ctypes.memmove(tensor.data_ptr(), buffer.address, tensor.nbytes)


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
