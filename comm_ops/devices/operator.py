"""An operator's library, bound by its header and called in two stages."""

import contextlib
import ctypes
from collections.abc import Iterable, Mapping
from typing import Any

from comm_ops.abi.arguments import NO_COMMUNICATOR, Arguments, GroupArgument
from comm_ops.abi.binding import C_TYPES, bind
from comm_ops.abi.header import read_computed_shapes, read_prototype
from comm_ops.abi.library import Acl
from comm_ops.declaration import Operator
from comm_ops.devices.communicator import Communicator
from comm_ops.devices.debugger_gate import wait_for_debugger
from comm_ops.devices.device import Device
from comm_ops.devices.kernel_finder import KernelFinder
from comm_ops.devices.pass_threads import use_torch_threads
from comm_ops.errors import CallRefused, UsageError
from comm_ops.packaging.installed import stage_one_name
from comm_ops.packaging.provider import Provider


class OperatorLibrary:
    """The two C functions of one build of an operator."""

    def __init__(self, acl: Acl, operator: Operator, provider: Provider) -> None:
        self.acl = acl
        self.operator = operator
        self.first_name = stage_one_name(operator)
        prototype = read_prototype(provider.header, operator.aclnn_name)
        try:
            self.binding = bind(operator, prototype)
        except UsageError as error:
            raise UsageError(f"{provider.header}: {error}") from None
        marked = read_computed_shapes(provider.header)
        self.computes_shapes_of = {
            s.declared.name for s in self.binding.slots if s.c.name in marked
        }
        self.code = library = provider.load()
        handle = ctypes.c_void_p
        parameters = [C_TYPES[slot.c.type] for slot in self.binding.slots]
        self.first = _function(library, self.first_name, [*parameters, handle, handle])
        self.second = _function(
            library, operator.aclnn_name, [handle, ctypes.c_uint64, handle, handle]
        )
        self._finder = KernelFinder(acl, library, provider.kernels) if provider.kernels else None
        if acl.is_ours:
            _provide_gemm(acl, library, operator)
            use_torch_threads(acl)
        wait_for_debugger()

    def arguments(
        self, values: Mapping[str, Any], *communicators: Communicator | None
    ) -> Arguments:
        """One communicator for each of the operator's groups; None for an empty one."""
        groups = [
            GroupArgument(each.name, each.size, each.rank) if each else GroupArgument()
            for each in communicators
        ]
        return Arguments(
            self.acl, self.binding, values, groups if any(communicators) else [NO_COMMUNICATOR]
        )

    def stage_one(self, arguments: Arguments) -> tuple[int, int]:
        """The workspace size and the executor."""
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        with self._finder.answering() if self._finder else contextlib.nullcontext():
            code = self.first(*arguments.values, ctypes.byref(size), ctypes.byref(executor))
        if code:
            raise CallRefused(self.first_name, code, self.acl.recent_error())
        return size.value, executor.value or 0


class AclnnOperator:
    def __init__(self, device: Device, operator: Operator, provider: Provider) -> None:
        self.device = device
        self.library = OperatorLibrary(device.acl, operator, provider)
        self.binding = self.library.binding
        if device.simulator:
            device.simulator.follow(self.library.code)

    def stage_one(
        self, values: Mapping[str, Any], *communicators: Communicator | None
    ) -> "StagedCall":
        """`values` are by declared name: a TensorArgument, a list of them, None or a scalar."""
        return StagedCall(self.device, self.library, values, *communicators)


class StagedCall:
    """A call that passed stage one. Launch it once, or discard it."""

    def __init__(
        self,
        device: Device,
        library: OperatorLibrary,
        values: Mapping[str, Any],
        *communicators: Communicator | None,
    ) -> None:
        self._device = device
        self._library = library
        self._arguments = library.arguments(values, *communicators)
        self._executor: int | None
        self._watched: dict[str, tuple[int, ...]] = {}
        self.computed_shapes: dict[str, tuple[int, ...]] = {}
        """After the launch, for the watched outputs whose shape stage two computed."""
        try:
            self.workspace_size, self._executor = library.stage_one(self._arguments)
        except BaseException:
            self._arguments.release()
            raise

    def watch_shapes(self, outputs: Iterable[str]) -> None:
        given = (name for name in outputs if name in self._arguments.tensors)
        self._watched = {name: self._arguments.shape_of(name) for name in given}

    def launch(self, workspace: int | None) -> None:
        """Stage two. It does not synchronise."""
        if self._executor is None:
            raise RuntimeError("stage two frees the executor, so each launch needs a stage one")
        executor, self._executor = self._executor, None
        device, library = self._device, self._library
        try:
            code = library.second(workspace, self.workspace_size, executor, device.stream)
            device.check(library.operator.aclnn_name, code)
            for name, before in self._watched.items():
                # Only a header of ours says which are computed. Otherwise a change must show it.
                if (now := self._arguments.shape_of(name)) != before or (
                    name in library.computes_shapes_of
                ):
                    self.computed_shapes[name] = now
        finally:
            self._arguments.release()

    def discard(self) -> None:
        executor, self._executor = self._executor, None
        acl = self._device.acl
        # Only a repeatable executor is the caller's to destroy.
        if executor and acl.aclSetAclOpExecutorRepeatable(executor) == 0:
            acl.aclDestroyAclOpExecutor(executor)
        self._arguments.release()


def _function(library: ctypes.CDLL, name: str, parameters: list[Any]) -> Any:
    function = library[name]
    function.restype = ctypes.c_int32
    function.argtypes = parameters
    return function


def _provide_gemm(acl: Acl, library: ctypes.CDLL, operator: Operator) -> None:
    from comm_ops.build.cpu_operator import needs_gemm

    if needs_gemm(library, operator):
        from comm_ops.devices.gemm import register_gemm

        register_gemm(acl.libraries[0])
        if any("int8" in row.tensors.values() for row in operator.rows):
            from comm_ops.devices.int8_gemm import register_int8_gemm

            register_int8_gemm(acl.libraries[0])
