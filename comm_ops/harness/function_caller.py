"""A `HostFunction`: a C call with pointers and numbers, which returns a status or nothing."""

from collections.abc import Sequence
from typing import Any, TypeGuard

from comm_ops.abi.binding import STRING
from comm_ops.abi.direct_binding import Computed, Origin, Provided
from comm_ops.abi.header import CParameter
from comm_ops.build.direct_operator import bound_functions
from comm_ops.cases.calls import Call
from comm_ops.cases.mistake import Mistake
from comm_ops.checking import poison
from comm_ops.control.group import Group
from comm_ops.declaration import HostFunction, Operator, Scalar
from comm_ops.declaration.direct import follows_dtype, value_of
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import FromCommunicator, Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.devices import Device
from comm_ops.devices.debugger_gate import wait_for_debugger
from comm_ops.devices.direct import (
    LoadedFunction,
    Role,
)
from comm_ops.errors import UsageError
from comm_ops.harness.caller import Arrays
from comm_ops.harness.device_caller import (
    WORKSPACE,
    Buffers,
    Communicators,
)
from comm_ops.harness.direct_caller import DirectCaller, DirectInvocation, first_element
from comm_ops.packaging.provider import Provider


class FunctionCaller(DirectCaller):
    def __init__(
        self,
        operator: Operator,
        device: Device,
        provider: Provider,
        made: Communicators,
        chain_buffers: Buffers,
    ) -> None:
        super().__init__(operator, device, made, chain_buffers)
        self.functions = {
            name: LoadedFunction(provider, name, bound)
            for name, bound in bound_functions(operator).items()
        }
        wait_for_debugger()

    def connect(self, ranks: Group, groups: Sequence[Group | None] = ()) -> None:
        super().connect(ranks, groups)
        if self.heap and any(
            Provided.SYMMETRIC in f.bound.origins for f in self.functions.values()
        ):
            self.heap.whole()

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> "FunctionInvocation":
        return FunctionInvocation(self, call, inputs, slot)

    def function_for(self, dtype: str) -> LoadedFunction:
        return self.functions[self.direct.name_for(dtype)]

    def origins(self, dtype: str) -> Sequence[Origin]:
        return self.function_for(dtype).bound.origins

    def cannot_make(
        self, call: ResolvedCall, mistake: Mistake | None, other_form: str | None
    ) -> str | None:
        function = self.function_for(call.dtype)
        if mistake and not function.bound.returns_status:
            return f"{function.name} returns no status, so it cannot refuse a call"
        for parameter, origin in function.bound.slots if mistake else ():
            assert mistake
            if _is_handle(origin, parameter) and mistake.values.get(origin.name) is not None:
                return f"{function.name} does not take the communicator by its name"
        return super().cannot_make(call, mistake, other_form)

    def _cannot_spoil(self, call: ResolvedCall, mistake: Mistake, passed: set[str]) -> str | None:
        origins, name = self.origins(call.dtype), self.direct.name_for(call.dtype)
        if not mistake.whole and any(shape is not None for shape in mistake.shapes.values()):
            return f"{name} gets pointers and sizes, which cannot disagree about a shape"
        formulas = (each.formula for each in origins if isinstance(each, Computed))
        told = Provided.DTYPE in origins or any(map(follows_dtype, formulas))
        following = {tensor.name for tensor in self.operator.tensors if not tensor.dtype} & passed
        if mistake.dtypes and not told:
            return f"{name} is not told the dtype"
        if mistake.dtypes and (mistake.dtypes.keys() != following or Provided.DTYPE not in origins):
            return f"{name} is told only the dtype of the whole call"
        return None


class FunctionInvocation(DirectInvocation):
    _caller: FunctionCaller

    def _call_host_code(
        self, arguments: dict[str, Any], call: ResolvedCall, dtype: str, *, wrongly: bool = False
    ) -> str | None:
        caller = self._caller
        function, provided = caller.function_for(call.dtype), self._provided(call, dtype)
        values = []
        for parameter, origin in function.bound.slots:
            if isinstance(origin, Provided):
                values.append(provided[origin])
                continue
            value = self._value(origin, arguments, call, dtype)
            if isinstance(origin, Tensor) and value:
                value = first_element(value)
            elif _is_handle(origin, parameter):
                communicator = self._communicator_of(origin)
                value = communicator.handle if value and communicator else None
            values.append(value)
        if not wrongly and (refusal := function.too_large(values)):
            return refusal
        status, detail = function(values), caller.device.acl.recent_error()
        return (
            f"{function.name} returned {status}" + f": {detail}" * bool(detail) if status else None
        )

    def _provided(self, call: ResolvedCall, dtype: str) -> dict[Provided, Any]:
        caller, direct = self._caller, self._caller.direct
        assert isinstance(direct, HostFunction)
        nbytes = value_of(direct.workspace_bytes, call.values, call.dtype)
        if isinstance(nbytes, bool) or not hasattr(nbytes, "__index__") or nbytes < 0:
            raise UsageError(f"workspace_bytes must be a number of bytes, not {nbytes!r}")
        if workspace := self._provide_workspace(int(nbytes)):
            caller.describe(WORKSPACE, workspace, int(nbytes), Role.WORKSPACE, poison.WORKSPACE)
        wants_heap = Provided.SYMMETRIC in caller.origins(call.dtype)
        return {
            Provided.STREAM: caller.device.stream,
            Provided.DTYPE: DTYPES[dtype].acl_code,
            Provided.WORKSPACE: workspace,
            Provided.WORKSPACE_BYTES: nbytes,
            Provided.SYMMETRIC: caller.heap.whole() if caller.heap and wants_heap else None,
        }


def _is_handle(origin: Origin, parameter: CParameter) -> TypeGuard[Scalar]:
    """Whether it takes a communicator itself, and not its name."""
    is_group = isinstance(origin, Scalar) and origin.value is FromCommunicator.NAME
    return is_group and parameter.type != STRING
