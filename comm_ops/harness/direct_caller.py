"""A directly launched operator in the simulator: one call of its host code in place of two stages.

The host code may refuse a call or launch it, so all of it runs where stage one would.
"""

from collections.abc import Sequence
from typing import Any

from comm_ops.abi.arguments import NO_COMMUNICATOR, GroupArgument, TensorArgument
from comm_ops.abi.direct_binding import Computed, Origin, place_of_group
from comm_ops.cases.mistake import Mistake
from comm_ops.checking import poison
from comm_ops.control.group import Group
from comm_ops.declaration import Operator, Scalar
from comm_ops.declaration.direct import value_of
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import FromCommunicator, Parameter
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.devices import Communicator, Device
from comm_ops.devices.direct import (
    Role,
    SymmetricHeap,
    describe_memory,
    forget_memory,
    launches_held,
)
from comm_ops.harness.device_caller import (
    Buffers,
    Communicators,
    DeviceCaller,
    DeviceInvocation,
)
from comm_ops.harness.guarded import BLOCK_BYTES
from comm_ops.results import Problem


class DirectCaller(DeviceCaller):
    def __init__(
        self, operator: Operator, device: Device, made: Communicators, chain_buffers: Buffers
    ) -> None:
        super().__init__(operator, device, made, chain_buffers)
        assert operator.direct
        self.direct = operator.direct
        self.heap: SymmetricHeap | None = None
        self._descriptions: list[int] = []

    def connect(self, ranks: Group, groups: Sequence[Group | None] = ()) -> None:
        super().connect(ranks, groups)
        first = self.communicators[0]
        if self.heap and self.heap.communicator is not first:
            self.close()
        if first and self.direct.symmetric_bytes and not self.heap:
            self.heap = SymmetricHeap(self.device, first, self.direct.symmetric_bytes)

    def disconnect(self) -> None:
        self.close()
        super().disconnect()

    def close(self) -> None:
        heap, self.heap = self.heap, None
        if heap:
            heap.close()

    def describe(self, name: str, address: int, nbytes: int, role: Role, pattern: int) -> None:
        """Until the next wait for the device."""
        padding = -nbytes % BLOCK_BYTES if role in (Role.OUTPUT, Role.IN_OUT) else 0
        self._descriptions.append(describe_memory(name, address, nbytes, role, padding, pattern))

    def synchronize(self) -> None:
        super().synchronize()
        while self._descriptions:
            forget_memory(self._descriptions.pop())

    def origins(self, dtype: str) -> Sequence[Origin]:
        """What fills the parameters in a call of this dtype."""
        raise NotImplementedError

    def cannot_make(
        self, call: ResolvedCall, mistake: Mistake | None, other_form: str | None
    ) -> str | None:
        """Why the function's parameters cannot express this form of the call, if so."""
        passed = {each.name for each in self.origins(call.dtype) if isinstance(each, Parameter)}
        varied = {other_form} if other_form else set()
        if mistake:
            varied |= {*mistake.values, *mistake.shapes, *mistake.dtypes}
        missing = varied - passed
        partly_lost = mistake and not mistake.whole and missing & mistake.values.keys()
        if missing == varied or partly_lost:
            return f"{self.direct.name_for(call.dtype)} takes no {' or '.join(sorted(missing))}"
        return self._cannot_spoil(call, mistake, passed) if mistake else None

    def _cannot_spoil(self, call: ResolvedCall, mistake: Mistake, passed: set[str]) -> str | None:
        raise NotImplementedError


class DirectInvocation(DeviceInvocation):
    _caller: DirectCaller

    def stage(self) -> str | None:
        self._describe_tensors()
        self._note_launched()
        refusal = self._call_host_code(self._arguments, self._resolved, self._resolved.dtype)
        if refusal is not None:
            self._launched = False
            # The peers may have launched kernels that wait for this rank.
            for communicator in filter(None, self._caller.communicators):
                communicator.refuse(refusal)
        return refusal

    def stage_wrongly(self, mistake: Mistake) -> list[Problem]:
        arguments = {**self._arguments, **self._spoiled(mistake)}
        dtype = mistake.dtypes.get(self._resolved.operator.leading or "", self._resolved.dtype)
        with launches_held():
            refusal = self._call_host_code(
                arguments, mistake.whole or self._resolved, dtype, wrongly=True
            )
        if refusal is not None:
            return []
        # Whatever it did to the outputs follows from this.
        self._outputs = []
        name = self._caller.direct.name_for(self._resolved.dtype)
        return [Problem("accepted", f"{name} accepted a call in which {mistake.description}")]

    def launch(self) -> None:
        """`stage` has launched it."""

    def abandon(self) -> None:
        """Its kernels cannot be called back."""

    def _call_host_code(
        self, arguments: dict[str, Any], call: ResolvedCall, dtype: str, *, wrongly: bool = False
    ) -> str | None:
        """Returns the refusal, if any. `call` and `dtype` give what the `arguments` do not."""
        raise NotImplementedError

    def _value(
        self,
        origin: Computed | Parameter,
        arguments: dict[str, Any],
        call: ResolvedCall,
        dtype: str,
    ) -> Any:
        if isinstance(origin, Computed):
            return value_of(origin.formula, call.values, dtype)
        if origin.name in arguments or not isinstance(origin, Scalar):
            return arguments[origin.name]
        if not isinstance(origin.value, FromCommunicator):
            return origin.value
        group = self._communicator_of(origin) or (
            GroupArgument() if any(self._caller.communicators) else NO_COMMUNICATOR
        )
        return getattr(group, origin.value.name.lower())

    def _communicator_of(self, scalar: Scalar) -> Communicator | None:
        place, every = place_of_group(self._caller.operator, scalar), self._caller.communicators
        return every[place] if place < len(every) else None

    def _describe_tensors(self) -> None:
        inputs = {tensor.name for tensor in self._resolved.inputs}
        for name, tensor in self._tensors.items():
            role = Role.IN_OUT if name in self._written else Role.INPUT
            start = first_element(tensor)
            nbytes = self._memory[name].nbytes - (start - tensor.address)
            role = role if name in inputs else Role.OUTPUT
            self._caller.describe(name, start, nbytes, role, poison.OUTPUT)


def first_element(tensor: TensorArgument) -> int:
    return tensor.address + DTYPES[tensor.dtype].nbytes(tensor.offset)
