"""The tensors of one step at one size, which contenders share, and the check of their results."""

import ctypes
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from comm_ops.bench.pages import Empty, Pages
from comm_ops.bench.placements import Side
from comm_ops.bench.traffic import filled_rows
from comm_ops.cases.calls import Call
from comm_ops.cases.inputs import make_input
from comm_ops.checking import poison
from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.declaration import Output
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.declaration.shapes import Shape
from comm_ops.pytorch import api
from comm_ops.results import Mismatch

Tensors = dict[str, torch.Tensor]


Arrays = dict[str, np.ndarray]

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


@dataclass(eq=False)
class Step:
    """What the workloads of one step share, whatever their placement."""

    call: Call
    verified: Arrays = field(default_factory=dict)
    """Outputs that the golden has passed."""
    handed: tuple[Arrays, dict[str, np.ndarray | None]] | None = None
    """The last outputs of the earlier steps, and the inputs made of them. None is an alias."""


class Workload:
    def __init__(self, step: Step, rank: int, pages: Pages, tick: Callable[[], None]) -> None:
        """At the placement that `pages` has now."""
        self.step, self.call, self.rank, self.pages, self._tick = step, step.call, rank, pages, tick
        call, resolved = step.call, step.call.on(rank)
        self.attributes, self._specs = resolved.attributes, resolved.tensors
        self._declared = resolved.outputs
        self._places: dict[str, tuple[Side, int]] = {
            **{each.name: ("input", index) for index, each in enumerate(resolved.inputs)},
            **{each.name: ("output", index) for index, each in enumerate(resolved.outputs)},
        }
        self._copies: Tensors = {}
        self.given: Tensors = {}
        """The inputs, by name. A chain adds those that earlier steps hand over."""
        self.aliases: dict[str, str] = {}
        """For each input that is the very output of an earlier step, that output's name."""
        for tensor in (each for each in resolved.inputs if not each.taken_from):
            # All steps and forms share the inputs that no step provides.
            key = tensor.name, self._specs[tensor.name]
            known = key in pages
            self.given[tensor.name] = self._placed(key, tensor.name)
            if not known:
                _write(self.given[tensor.name], make_input(call, tensor, rank, tick))
        self._own = {
            each.name: self._placed((step, each.name), each.name) for each in self._declared
        }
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
        self._copies[name] = self._placed((self.step, name, "copy"), name, first.shape, api.empty)
        self._filled(name, self._copies[name]).copy_(self._filled(name, first))
        return [self._copies[name], *others]

    def fill(self, name: str, values: np.ndarray) -> None:
        """Writes the first rows of an input that is handed over, in place after the first time."""
        if name not in self.given:
            shape = max(values.shape, self._specs[name].shape)
            self.given[name] = self._placed((self.step, name, shape), name, shape)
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
        if same_bits(self.step.verified, actual):
            return []
        call = self.call.root.judged_as(self.call)
        mismatches = compare_outputs(call, self.rank, actual, Standard(), tick=self._tick)
        if not mismatches:
            self.step.verified = {name: array.copy() for name, array in actual.items()}
        return mismatches

    def _placed(
        self,
        key: Hashable,
        name: str,
        shape: Shape | None = None,
        empty: Empty = torch.empty,
    ) -> torch.Tensor:
        spec, place = self._specs[name], self._places[name]
        last = self.call.root.steps[-1].operator
        read_later = place[0] == "input" or self.call.operator is not last
        rows = filled_rows(self.call, self.rank).get(name) if read_later else 0
        dtype = getattr(torch, spec.dtype)
        return self.pages.tensor(
            key, shape or spec.shape, dtype, place, kept_rows=rows, empty=empty
        )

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


def same_bits(known: Arrays, arrays: Arrays) -> bool:
    def same(first: np.ndarray, second: np.ndarray) -> bool:
        first, second = np.ascontiguousarray(first), np.ascontiguousarray(second)
        return (first.shape, first.dtype) == (second.shape, second.dtype) and not _memcmp(
            first.ctypes.data, second.ctypes.data, first.nbytes
        )

    return known.keys() == arrays.keys() and all(same(known[name], arrays[name]) for name in known)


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
