"""The tensors of a call in device memory that the harness poisons and guards."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.formats import packed, unpacked
from comm_ops.cases.hand_over import partly_filled_inputs
from comm_ops.cases.mistake import Mistake
from comm_ops.checking import poison
from comm_ops.control.group import Group
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import DTYPES, numpy_dtype
from comm_ops.declaration.shapes import Shape
from comm_ops.devices import Buffer, Communicator, Device, TensorArgument
from comm_ops.harness.caller import Arrays, Observation, input_shape
from comm_ops.harness.guarded import ASCEND_C_DEVICES, Guarded, View
from comm_ops.harness.guards import GuardPlan, Site
from comm_ops.results import Problem

WORKSPACE = "the workspace"


Communicators = dict[tuple[int, tuple[int, ...]], Communicator]
"""By a group's place in the declaration, and its members."""
Buffers = dict[tuple[int, str], Site[Buffer]]
"""By slot and tensor."""


class DeviceCaller:
    def __init__(
        self,
        operator: Operator,
        device: Device,
        made: Communicators | None = None,
        chain_buffers: Buffers | None = None,
    ) -> None:
        """The steps of a chain pass the same `made` and `chain_buffers`, and so share them."""
        self.operator, self.device = operator, device
        self.kernel: str | None = self.device.name
        self.rank = 0
        self.communicators: list[Communicator | None] = [None]
        self._made = {} if made is None else made
        self._buffers: Buffers = {}
        self._chain_buffers = {} if chain_buffers is None else chain_buffers

    def connect(self, ranks: Group, groups: Sequence[Group | None] = ()) -> None:
        self.rank = ranks.rank
        if self.operator.communicates:
            self.communicators = [
                self._communicator(place, group) if group else None
                for place, group in enumerate(groups or [ranks])
            ]

    def _communicator(self, place: int, group: Group) -> Communicator:
        if (place, group.members) not in self._made:
            self._made[place, group.members] = self.device.communicator(group)
        return self._made[place, group.members]

    def disconnect(self) -> None:
        """Collective. The next `connect` makes new communicators, whose windows are zeroed."""
        while self._made:
            self._made.popitem()[1].destroy()

    def reserve(
        self, slot: int, name: str, nbytes: int, plan: GuardPlan, output: str | None = None
    ) -> tuple[Guarded, int]:
        """Guarded memory and its address, which stays the same while the slot's buffer suffices.

        With `output`, it is the one buffer that all steps of the chain have for that output.
        """
        buffers = self._chain_buffers if output else self._buffers
        site, device = buffers.get((slot, output or name)), self.device
        if site is None or site.capacity < nbytes:
            if site is not None:
                site.memory.free()
            site = Site(device.allocate, nbytes, device.name, device.free_memory())
            buffers[slot, output or name] = site
        guarded = Guarded(name, site, nbytes, plan)
        return guarded, site.memory.address + guarded.start

    def close(self) -> None:
        """Collective. The last call is over, and the device is about to be closed."""

    def synchronize(self) -> None:
        self.device.synchronize()

    def release(self) -> None:
        # A workspace is often 16 MiB whatever the shape, and slow to map afresh for each case.
        for key in [key for key in self._buffers if key != (0, WORKSPACE)]:
            self._buffers.pop(key).memory.free()
        while self._chain_buffers:
            self._chain_buffers.popitem()[1].memory.free()


class DeviceInvocation:
    def __init__(
        self,
        caller: DeviceCaller,
        call: Call,
        inputs: Arrays,
        slot: int,
        returned: Collection[str] = (),
    ) -> None:
        """The `returned` outputs get no memory, since the operator makes them itself."""
        self._caller, self._call, self._slot = caller, call, slot
        self._memory: dict[str, Guarded] = {}
        self._resolved = resolved = call.on(caller.rank)
        self._values: dict[str, Any] = dict(resolved.attributes)
        self._tensors: dict[str, TensorArgument] = {}
        self._launched = False
        left_out = resolved.lists.get(call.case.other_form or "", (call.case.other_form,))
        self._outputs = [each for each in resolved.outputs if each.name not in left_out]
        if call.case.other_form:
            inputs = self._take_other_form(call.case.other_form, inputs)
        reused = _reused_outputs(call, caller.rank)
        self._written = {output.overwrites or output.name for output in self._outputs}
        placed = (o for o in self._outputs if not o.overwrites and o.name not in returned)
        for tensor in (*resolved.inputs, *placed):
            name, spec = tensor.name, resolved.tensors[tensor.name]
            given = name in inputs and input_shape(call, caller.rank, name, inputs[name])
            view = View.of(spec, given or spec.shape)
            nbytes = DTYPES[spec.dtype].nbytes(view.length)
            plan = self._plan(name, spec.dtype, name in self._written)
            memory, address = caller.reserve(slot, name, nbytes, plan, reused.get(name))
            if name not in inputs:
                memory.fill(poison.OUTPUT)
            else:
                values = inputs[name]
                memory.write(packed(values) if spec.dtype == "int4" else view.storage(values, plan))
            self._memory[name] = memory
            self._tensors[name] = TensorArgument(
                address, view.shape, spec.dtype, view.strides, view.offset
            )

    @property
    def _arguments(self) -> dict[str, Any]:
        return self._arguments_with(self._tensors)

    def _arguments_with(self, given: dict[str, TensorArgument]) -> dict[str, Any]:
        declared = self._resolved.operator.tensors
        tensors = zip(declared, self._resolved.packed(declared, given), strict=True)
        return {**{tensor.name: argument for tensor, argument in tensors}, **self._values}

    def overwrite_inputs(self) -> None:
        in_place = {output.overwrites for output in self._outputs}
        for tensor in (each for each in self._resolved.inputs if each.name not in in_place):
            self._memory[tensor.name].fill(poison.STALE_INPUT)

    def observe(self) -> Observation:
        seen, number = Observation(), self._call.number
        padded = self._written if self._launched and self._caller.kernel in ASCEND_C_DEVICES else ()
        for name, memory in self._memory.items():
            seen.problems += memory.damage(number, padded=name in padded)
        for output in self._outputs:
            name = output.overwrites or output.name
            if name not in self._tensors:
                continue
            memory, argument = self._memory[name], self._tensors[name]
            shape = argument.shape
            if self._launched and output.partly_filled and argument.dtype != "int4" and all(shape):
                raw, shape = memory.read_written(memory.nbytes // shape[0]), (-1, *shape[1:])
            else:
                raw = memory.read()
            if self._launched:
                if argument.dtype == "int4":
                    raw = unpacked(raw, math.prod(argument.shape))
                values = raw.view(numpy_dtype(argument.dtype))
                seen.outputs[output.name] = values.reshape(shape)
            elif not output.overwrites and not np.array_equal(
                raw, poison.poison_bytes(poison.OUTPUT, raw.size)
            ):
                text = f"call {number} was refused, yet it wrote to {output.name}"
                seen.problems.append(Problem("unclean_refusal", text))
        return seen

    def stage_wrongly(self, mistake: Mistake) -> list[Problem]:
        """Make the mistake, with no kernel run. The problem is how it was not refused."""
        raise NotImplementedError

    def _provide_workspace(self, nbytes: int) -> int | None:
        if not nbytes:
            return None
        plan = self._plan(WORKSPACE, "float32", written=True)
        # No caller gives a workspace that is not aligned.
        plan = dataclasses.replace(plan, ends_a_page=False)
        workspace, address = self._caller.reserve(self._slot, WORKSPACE, nbytes, plan)
        workspace.fill(poison.WORKSPACE)
        self._memory[WORKSPACE] = workspace
        return address

    def _note_launched(self) -> None:
        self._launched = True
        for name in filter(None, (output.overwrites for output in self._outputs)):
            self._memory[name].allow_changes()

    def _plan(self, name: str, dtype: str, written: bool) -> GuardPlan:
        return GuardPlan.of(self._call, self._caller.rank, name, numpy_dtype(dtype), written)

    def _take_other_form(self, name: str, inputs: Arrays) -> Arrays:
        scalar = next((each for each in self._call.operator.scalars if each.name == name), None)
        self._values[name] = scalar.also[0] if scalar else None
        if scalar and scalar.transposes and scalar.also[0]:
            return {**inputs, scalar.transposes: inputs[scalar.transposes].swapaxes(-1, -2).copy()}
        return inputs

    def _spoiled(self, mistake: Mistake) -> dict[str, Any]:
        spoiled = dict(mistake.values)
        for name in {*mistake.shapes, *mistake.dtypes}:
            if name in mistake.shapes and mistake.shapes[name] is None:
                spoiled[name] = None
                continue
            elements = {
                each: self._spoiled_tensor(each, mistake.shapes.get(name), mistake.dtypes.get(name))
                for each in self._resolved.lists.get(name, (name,))
            }
            spoiled[name] = [*elements.values()] if name in self._resolved.lists else elements[name]
        return spoiled

    def _spoiled_tensor(self, name: str, shape: Shape | None, dtype: str | None) -> TensorArgument:
        valid = self._tensors[name]
        lengths, dtype = valid.shape if shape is None else shape, dtype or valid.dtype
        # Memory of its own, or the call might be refused for an overlap and not the mistake.
        nbytes = DTYPES[dtype].nbytes(math.prod(lengths))
        name = f"spoiled {name}"
        plan = self._plan(name, dtype, written=True)
        self._memory[name], address = self._caller.reserve(self._slot, name, nbytes, plan)
        return TensorArgument(address, lengths, dtype)


def _reused_outputs(call: Call, rank: int) -> dict[str, str]:
    """By tensor, the partly filled output of the chain whose memory it takes.

    Such outputs are large, and one has been read by the time that a later step needs the memory.
    """
    if call.chain is None:
        return {}
    own = [each for each in call.on(rank).outputs if each.partly_filled and not each.overwrites]
    tensors = {source: name for name, source in partly_filled_inputs(call, rank).items()}
    tensors |= {output.name: output.name for output in own}
    return {name: source for source, name in tensors.items()}
