"""`--impl aclnn`: both stages of the C call, on memory that the harness poisons and guards."""

import math
from typing import Any

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.invalid import Mistake
from comm_ops.checking import poison
from comm_ops.control.group import Group
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import DTYPES, numpy_dtype
from comm_ops.devices import AclnnOperator, Buffer, Communicator, StagedCall, TensorArgument
from comm_ops.errors import CallRefused
from comm_ops.harness.caller import Arrays, Observation
from comm_ops.harness.guarded import GUARD_BYTES, Guarded, View
from comm_ops.results import Problem

WORKSPACE = "the workspace"


class AclnnCaller:
    def __init__(self, operator: Operator, entry: AclnnOperator) -> None:
        self.operator, self.entry, self.device = operator, entry, entry.device
        self.kernel: str | None = self.device.name
        self.rank = 0
        self.communicator: Communicator | None = None
        self._communicators: dict[tuple[int, ...], Communicator] = {}
        self._buffers: dict[tuple[int, str], Buffer] = {}

    def connect(self, group: Group) -> None:
        self.rank = group.rank
        if self.operator.communicates:
            if group.members not in self._communicators:
                self._communicators[group.members] = self.device.communicator(group)
            self.communicator = self._communicators[group.members]

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> "AclnnInvocation":
        return AclnnInvocation(self, call, inputs, slot)

    def reserve(self, slot: int, name: str, nbytes: int) -> tuple[Guarded, int]:
        """Guarded memory and its address, which stays the same while the slot's buffer suffices."""
        buffer = self._buffers.get((slot, name))
        if buffer is None or buffer.size < nbytes + 2 * GUARD_BYTES:
            if buffer is not None:
                buffer.free()
            buffer = self._buffers[slot, name] = self.device.allocate(nbytes + 2 * GUARD_BYTES)
        return Guarded(name, buffer, nbytes), buffer.address + GUARD_BYTES

    def synchronize(self) -> None:
        self.device.synchronize()

    def release(self) -> None:
        # A workspace is often 16 MiB whatever the shape, and slow to map afresh for each case.
        for key in [key for key in self._buffers if key != (0, WORKSPACE)]:
            self._buffers.pop(key).free()


class AclnnInvocation:
    def __init__(self, caller: AclnnCaller, call: Call, inputs: Arrays, slot: int) -> None:
        self._caller, self._call, self._slot = caller, call, slot
        self._memory: dict[str, Guarded] = {}
        self._arguments: dict[str, Any] = {**dict.fromkeys(call.case.absent), **call.attributes}
        self._staged: StagedCall | None = None
        self._launched = False
        self._outputs = [
            each for each in call.operator.outputs if each.name != call.case.other_form
        ]
        if call.case.other_form:
            inputs = self._take_other_form(call.case.other_form, inputs)
        for tensor in (*call.inputs, *self._outputs):
            name, spec = tensor.name, call.on(caller.rank).tensors[tensor.name]
            dtype, view = (
                spec.dtype,
                View.of(spec, inputs[name].shape if name in inputs else spec.shape),
            )
            memory, address = caller.reserve(slot, name, view.length * DTYPES[dtype].itemsize)
            if name in inputs:
                memory.write(view.storage(inputs[name]))
            else:
                memory.fill(poison.OUTPUT)
            self._memory[name] = memory
            self._arguments[name] = TensorArgument(
                address, view.shape, dtype, view.strides, view.offset
            )

    def stage(self) -> str | None:
        try:
            self._staged = self._stage_one(self._arguments)
        except CallRefused as refusal:
            return str(refusal)
        return None

    def stage_wrongly(self, mistake: Mistake) -> list[Problem]:
        """Make the mistake in stage one. A call that it accepts is never launched."""
        codes = mistake.codes_on(self._caller.device.name)
        wanted = " or ".join(map(str, codes))
        try:
            self._stage_one({**self._arguments, **self._spoiled(mistake)}).discard()
        except CallRefused as refusal:
            if refusal.code in codes:
                return []
            text = f"{mistake.description}, which must give {wanted}, but {refusal}"
            return [Problem("wrong_code", text)]
        text = f"stage one accepted a call in which {mistake.description}; it must give {wanted}"
        return [Problem("accepted", text)]

    def launch(self) -> None:
        assert self._staged is not None
        address = None
        if self._staged.workspace_size:
            workspace, address = self._caller.reserve(
                self._slot, WORKSPACE, self._staged.workspace_size
            )
            workspace.fill(poison.WORKSPACE)
            self._memory[WORKSPACE] = workspace
        self._launched = True
        self._staged.launch(address)

    def abandon(self) -> None:
        if self._staged is not None:
            self._staged.discard()

    def overwrite_inputs(self) -> None:
        for tensor in self._call.inputs:
            self._memory[tensor.name].fill(poison.STALE_INPUT)

    def observe(self) -> Observation:
        seen, number = Observation(), self._call.number
        for memory in self._memory.values():
            seen.problems += memory.damage(number)
        for output in self._outputs:
            raw, argument = self._memory[output.name].read(), self._arguments[output.name]
            if self._launched:
                values = raw.view(numpy_dtype(argument.dtype))
                seen.outputs[output.name] = values.reshape(argument.shape)
            elif not np.array_equal(raw, poison.poison_bytes(poison.OUTPUT, raw.size)):
                text = f"call {number} was refused, yet it wrote to {output.name}"
                seen.problems.append(Problem("unclean_refusal", text))
        return seen

    def _take_other_form(self, name: str, inputs: Arrays) -> Arrays:
        scalar = next((each for each in self._call.operator.scalars if each.name == name), None)
        self._arguments[name] = scalar.also[0] if scalar else None
        if scalar and scalar.transposes and scalar.also[0]:
            return {**inputs, scalar.transposes: inputs[scalar.transposes].swapaxes(-1, -2).copy()}
        return inputs

    def _stage_one(self, arguments: dict[str, Any]) -> StagedCall:
        return self._caller.entry.stage_one(arguments, self._caller.communicator)

    def _spoiled(self, mistake: Mistake) -> dict[str, Any]:
        spoiled = dict(mistake.values)
        for name in {*mistake.shapes, *mistake.dtypes}:
            valid = self._arguments[name]
            shape = mistake.shapes.get(name, valid.shape)
            if shape is None:
                spoiled[name] = None
                continue
            # Memory of its own, or the call might be refused for an overlap and not the mistake.
            dtype = mistake.dtypes.get(name, valid.dtype)
            nbytes = math.prod(shape) * DTYPES[dtype].itemsize
            _, address = self._caller.reserve(self._slot, f"spoiled {name}", nbytes)
            spoiled[name] = TensorArgument(address, shape, dtype)
        return spoiled
