"""A `TorchOp`: a call through torch.ops, on CPU tensors that lie in the simulated device."""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch

from comm_ops.abi.arguments import TensorArgument, contiguous_strides
from comm_ops.abi.direct_binding import Origin, Provided
from comm_ops.cases.calls import Call
from comm_ops.cases.invalid import obeys_rules
from comm_ops.cases.mistake import Mistake
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.devices import Device
from comm_ops.devices.debugger_gate import wait_for_debugger
from comm_ops.devices.memory import host_array
from comm_ops.devices.torch_op import LoadedTorchOp, load_torch_library
from comm_ops.harness.caller import Arrays, Observation
from comm_ops.harness.device_caller import Buffers, Communicators
from comm_ops.harness.direct_caller import DirectCaller, DirectInvocation
from comm_ops.harness.new_tensors import NewTensors
from comm_ops.harness.torch_outputs import as_array, by_output, malformed, torch_dtype
from comm_ops.packaging.provider import Provider
from comm_ops.results import Problem

# What torch makes of a c10::Error and its kinds, or of any other std::exception.
_REFUSALS = (RuntimeError, ValueError, TypeError, IndexError)


class TorchOpCaller(DirectCaller):
    def __init__(
        self,
        operator: Operator,
        device: Device,
        provider: Provider,
        made: Communicators,
        chain_buffers: Buffers,
    ) -> None:
        super().__init__(operator, device, made, chain_buffers)
        self.library: ctypes.CDLL = load_torch_library(provider)
        self.ops = {name: LoadedTorchOp(operator, self.library, name) for name in self.direct.names}
        self.new_tensors = NewTensors(device, self.library)
        wait_for_debugger()

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> "TorchOpInvocation":
        return TorchOpInvocation(self, call, inputs, slot)

    def op_for(self, dtype: str) -> LoadedTorchOp:
        return self.ops[self.direct.name_for(dtype)]

    def origins(self, dtype: str) -> Sequence[Origin]:
        return list(self.op_for(dtype).origins.values())

    def _cannot_spoil(self, call: ResolvedCall, mistake: Mistake, passed: set[str]) -> str | None:
        if (
            any(shape is None for shape in mistake.shapes.values())
            or None in mistake.values.values()
        ):
            return "torch itself refuses None in place of such an argument"
        given = {name: spec.shape for name, spec in call.tensors.items()}
        given |= {name: shape for name, shape in mistake.shapes.items() if shape is not None}
        seen = {name: shape for name, shape in given.items() if name in passed}
        fits_shapes = obeys_rules(call, seen) and not obeys_rules(call, given)
        dtypes = {name: mistake.dtypes.get(name, call.row.tensors.get(name)) for name in passed}
        tensors = {(name, dtype) for name, dtype in dtypes.items() if dtype}
        fits_dtypes = any(tensors <= row.tensors.items() for row in self.operator.rows)
        if not mistake.whole and (fits_dtypes if mistake.dtypes else fits_shapes):
            return "the call is wrong only beside an output, which the operator makes itself"
        return None


class TorchOpInvocation(DirectInvocation):
    _caller: TorchOpCaller

    def __init__(self, caller: TorchOpCaller, call: Call, inputs: Arrays, slot: int) -> None:
        resolved = call.on(caller.rank)
        self._op = caller.op_for(resolved.dtype)
        self._given = {o.name for o in self._op.origins.values() if isinstance(o, Tensor)}
        made = [o for o in resolved.operator.outputs if o.name not in self._given]
        names = [o.name for o in made if not o.overwrites]
        self._made = {each for name in names for each in resolved.lists.get(name, (name,))}
        self._returned = Observation()
        super().__init__(caller, call, inputs, slot, self._made)

    def observe(self) -> Observation:
        seen = super().observe()
        seen.outputs |= self._returned.outputs
        seen.problems += self._returned.problems
        return seen

    def _spoiled(self, mistake: Mistake) -> dict[str, Any]:
        shapes = {name: each for name, each in mistake.shapes.items() if name in self._given}
        dtypes = {name: each for name, each in mistake.dtypes.items() if name in self._given}
        return super()._spoiled(dataclasses.replace(mistake, shapes=shapes, dtypes=dtypes))

    def _call_host_code(
        self, arguments: dict[str, Any], call: ResolvedCall, dtype: str, *, wrongly: bool = False
    ) -> str | None:
        keywords = {}
        for name, origin in self._op.origins.items():
            assert not isinstance(origin, Provided)
            keywords[name] = _as_torch(self._value(origin, arguments, call, dtype))
        new_tensors, refusal = self._caller.new_tensors, None
        sizes = {spec.nbytes for name, spec in call.tensors.items() if name in self._made}
        with new_tensors.supplied(self._call, self._caller.rank, sizes):
            try:
                returned = self._op.function(**keywords)
            except _REFUSALS as error:
                returned, refusal = None, f"{type(error).__name__}: {str(error).strip()}"
            self._op.raise_if_a_kernel_failed(refusal)
            if refusal is None and not wrongly:
                self._read(returned)
            del returned
        self._returned.problems += new_tensors.damage()
        return refusal and refusal.partition("\n")[0]

    def _read(self, returned: Any) -> None:
        """The outputs are copied, so that their memory is out of the next call's reach."""
        made = [output for output in self._outputs if output.name in self._made]
        try:
            values = by_output(self._resolved, returned, self._given) if made else {}
        except ValueError as error:
            self._returned.problems.append(Problem("outputs", str(error)))
            return
        for output in made:
            value = values[output.name]
            if problem := malformed(self._resolved, output, value, torch.device("cpu")):
                self._returned.problems.append(problem)
                continue
            self._returned.outputs[output.name] = as_array(value).copy()
            self._caller.new_tensors.name(value.untyped_storage().data_ptr(), output.name)


def _as_torch(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_torch(each) for each in value]
    if not isinstance(value, TensorArgument):
        return value
    shape, dtype = tuple(value.shape), torch_dtype(value.dtype)
    if not math.prod(shape):
        return torch.empty(shape, dtype=dtype)
    strides = value.strides or contiguous_strides(shape)
    last = sum((length - 1) * step for length, step in zip(shape, strides, strict=True))
    storage = host_array(value.address, DTYPES[value.dtype].nbytes(value.offset + last + 1))
    return torch.from_numpy(storage).view(dtype).as_strided(shape, tuple(strides), value.offset)
