"""The tensors of one step at one size, which contenders share, and the check of their results."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from comm_ops.bench.traffic import filled_rows
from comm_ops.cases.calls import Call
from comm_ops.cases.inputs import make_input
from comm_ops.checking import poison
from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.declaration import Output
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.declaration.resolved import TensorSpec
from comm_ops.pytorch import api
from comm_ops.results import Mismatch

Tensors = dict[str, torch.Tensor]


class Workload:
    def __init__(
        self,
        call: Call,
        rank: int,
        device: torch.device,
        tick: Callable[[], None],
        shared: dict[tuple[str, TensorSpec], torch.Tensor],
    ) -> None:
        """`shared` collects the inputs that no step provides, so that each is made once."""
        self.call, self.rank, self.device, self._tick = call, rank, device, tick
        resolved = call.on(rank)
        self.attributes, self._specs = resolved.attributes, resolved.tensors
        self._declared = resolved.outputs
        self._verified: dict[str, np.ndarray] = {}
        self._copies: Tensors = {}
        self.given: Tensors = {}
        """The inputs, by name. A chain adds those that earlier steps hand over."""
        self.aliases: dict[str, str] = {}
        """For each input that is the very output of an earlier step, that output's name."""
        for tensor in (each for each in resolved.inputs if not each.taken_from):
            if (key := (tensor.name, self._specs[tensor.name])) not in shared:
                shared[key] = to_torch(make_input(call, tensor, rank, tick), device)
            self.given[tensor.name] = shared[key]
        self._own = {each.name: self._empty(each.name) for each in resolved.outputs}
        self.outputs = tuple(self._own.get(each.name) for each in call.operator.outputs)
        """With None for an optional one that this call lacks."""

    @property
    def inputs(self) -> list[torch.Tensor | None]:
        return [self.given.get(each.name) for each in self.call.operator.inputs]

    def inputs_for_peers(self) -> list[torch.Tensor | None]:
        """The first is the one that travels, so it is copied to where peers can read it."""
        name, (first, *others) = self.call.operator.inputs[0].name, self.inputs
        if first is None or not first.is_cpu or name in self.aliases:
            return [first, *others]
        self._copies[name] = api.empty(first.shape, first.dtype)
        self._filled(name, self._copies[name]).copy_(self._filled(name, first))
        return [self._copies[name], *others]

    def fill(self, name: str, values: np.ndarray) -> None:
        """Writes the first rows of an input that is handed over, in place after the first time."""
        if name not in self.given:
            self.given[name] = self._empty(name, max(values.shape, self._specs[name].shape))
        for tensor in (self.given[name], self._copies.get(name)):
            if tensor is not None:
                _write(tensor[: len(values)] if values.ndim else tensor, values)

    def poison(self) -> None:
        for name, tensor in self._own.items():
            part = self._filled(name, tensor)
            _write(part, poison.poison_bytes(poison.OUTPUT, part.nbytes))

    def results(self, returned: Any) -> Tensors:
        """A run returns its outputs, or None if it wrote to `self.outputs`."""
        outputs = self.call.operator.outputs
        values: Any = [returned] if isinstance(returned, torch.Tensor) else returned or self.outputs
        if len(values) != len(outputs):
            names = ", ".join(each.name for each in outputs)
            raise ValueError(f"{len(values)} value(s) were returned in place of {names}")
        pairs = zip(outputs, values, strict=True)
        return {each.name: value for each, value in pairs if each.name in self._own}

    def arrays(self, results: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
        """Of a partly filled output, only the rows that the data fills."""
        arrays = {}
        for output in self._declared:
            tensor = self._filled(output.name, self._well_formed(output, results[output.name]))
            dtype = numpy_dtype(self._specs[output.name].dtype)
            arrays[output.name] = _bytes(tensor).cpu().numpy().view(dtype).reshape(tensor.shape)
        return arrays

    def judge(self, results: Mapping[str, torch.Tensor]) -> list[Mismatch]:
        arrays = self.arrays(results)
        actual = {each.name: arrays[each.name] for each in self._declared if not each.opaque}
        # The golden is slow, and most contenders give the very bits that it has passed before.
        if all(self._is_verified(name, array) for name, array in actual.items()):
            return []
        call = self.call.root.judged_as(self.call)
        mismatches = compare_outputs(call, self.rank, actual, Standard(), tick=self._tick)
        if not mismatches:
            self._verified = {name: array.copy() for name, array in actual.items()}
        return mismatches

    def _is_verified(self, name: str, array: np.ndarray) -> bool:
        known = self._verified.get(name)
        return known is not None and np.array_equal(_flat_bytes(known), _flat_bytes(array))

    def _empty(self, name: str, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        spec = self._specs[name]
        dtype = getattr(torch, spec.dtype)
        return torch.empty(shape or spec.shape, dtype=dtype, device=self.device)

    def _filled(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        rows = filled_rows(self.call, self.rank).get(name)
        return tensor if rows is None else tensor[:rows]

    def _well_formed(self, output: Output, value: Any) -> torch.Tensor:
        spec = self._specs[output.name]
        dtype = getattr(torch, spec.dtype)
        if not isinstance(value, torch.Tensor):
            raise ValueError(f"{output.name} is {type(value).__name__}, but must be a tensor")
        least = value[: spec.shape[0]] if output.longer and value.ndim else value
        if (least.shape, value.dtype) != (spec.shape, dtype):
            raise ValueError(
                f"{output.name} is {value.dtype} {tuple(value.shape)}, "
                f"but must be {dtype} {spec.shape}"
            )
        return value


def to_torch(array: np.ndarray, device: torch.device) -> torch.Tensor:
    # Copied to torch's own memory, which is aligned as a user's tensors are.
    tensor = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=device)
    _write(tensor, array)
    return tensor


def _write(tensor: torch.Tensor, values: np.ndarray) -> None:
    if values.size:
        _bytes(tensor).copy_(torch.from_numpy(_flat_bytes(values)))


def _flat_bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.numel():
        return tensor.new_empty(0, dtype=torch.uint8)
    return tensor.contiguous().view(-1).view(torch.uint8)
