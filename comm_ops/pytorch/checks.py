"""Checks a call's tensors against the declaration. Each error names the argument and the rule."""

from collections.abc import Sequence
from typing import Any

import torch

from comm_ops.declaration import Attribute, Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.resolved import Request, resolve
from comm_ops.declaration.shapes import Shape, Sizes

Inputs = Sequence[torch.Tensor | None]


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class CheckedCall:
    """What follows from valid inputs. Sizes may be symbolic, as under torch.compile."""

    def __init__(
        self, operator: Operator, inputs: Inputs, attributes: Sequence[Any], ranks: int
    ) -> None:
        self.operator = operator
        given = _given_inputs(operator, inputs)
        self.device = _common_device(given)
        self.dtype = _common_dtype(operator, given)
        shapes = {declared.name: tuple(tensor.shape) for declared, tensor in given}
        self.sizes: Sizes = operator.match_inputs(shapes, ranks)
        for attribute, value in zip(operator.attributes, attributes, strict=True):
            _check_attribute(attribute, value)
        values = {a.name: value for a, value in zip(operator.attributes, attributes, strict=True)}
        request = Request(sizes=self.sizes, dtype=self.dtype, attributes=values)
        specs = resolve(operator, request).tensors
        self.outputs: list[tuple[Shape, torch.dtype]] = [
            (specs[output.name].shape, getattr(torch, specs[output.name].dtype))
            for output in operator.outputs
        ]

    def new_outputs(self) -> tuple[torch.Tensor, ...]:
        device = self.device
        return tuple(
            torch.empty(shape, dtype=dtype, device=device) for shape, dtype in self.outputs
        )


class DTypeError(TypeError, ValueError):
    """A tensor of the wrong dtype. Callers may catch it as either."""


def check_out(
    operator: Operator,
    out: Sequence[Any],
    outputs: Sequence[tuple[Shape, torch.dtype]],
    device: torch.device,
) -> None:
    names = [output.name for output in operator.outputs]
    if len(out) != len(names):
        raise ValueError(f"out must hold {len(names)} tensor(s): {', '.join(names)}")
    for name, tensor, (shape, dtype) in zip(names, out, outputs, strict=True):
        _require_dense(f"out ({name})", tensor)
        if tensor.device != device:
            raise ValueError(f"out ({name}) is on {tensor.device}, but must be on {device}")
        if tensor.dtype != dtype:
            raise DTypeError(f"out ({name}) has dtype {tensor.dtype}, but must have {dtype}")
        if tensor.shape != shape:
            raise ValueError(f"out ({name}) has shape {tuple(tensor.shape)}, but must be {shape}")
        if not tensor.is_contiguous():
            raise ValueError(f"out ({name}) must be contiguous")


def refuse_gradient(out: Sequence[Any]) -> None:
    """Autograd would not see the write, and would differentiate what the tensor held before."""
    for tensor in out:
        if getattr(tensor, "requires_grad", False):
            raise ValueError("out requires a gradient: detach it, or call under torch.no_grad()")


def refuse_overlap(operator: Operator, inputs: Inputs, out: Sequence[torch.Tensor]) -> None:
    """Peers read inputs in place while outputs are written, so no two may share bytes."""
    earlier = [
        (declared.name, _extent(tensor))
        for declared, tensor in zip(operator.inputs, inputs, strict=True)
        if tensor is not None and tensor.numel()
    ]
    for declared, tensor in zip(operator.outputs, out, strict=True):
        if tensor.numel():
            start, end = _extent(tensor)
            for name, (other_start, other_end) in earlier:
                if start < other_end and other_start < end:
                    raise ValueError(
                        f"out ({declared.name}) overlaps {name}, but must have memory of its own"
                    )
            earlier.append((f"out ({declared.name})", (start, end)))


def _extent(tensor: torch.Tensor) -> tuple[int, int]:
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _require_dense(name: str, tensor: Any) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor")


def _given_inputs(operator: Operator, inputs: Inputs) -> list[tuple[Any, torch.Tensor]]:
    given = []
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if tensor is not None or not declared.optional:
            _require_dense(declared.name, tensor)
        if tensor is not None:
            given.append((declared, tensor))
    return given


def _common_device(given: list[tuple[Tensor, torch.Tensor]]) -> torch.device:
    first, device = given[0][0].name, given[0][1].device
    for declared, tensor in given:
        if tensor.device != device:
            raise ValueError(
                f"{declared.name} is on device {tensor.device}, but {first} is on {device}"
            )
    return device


def _common_dtype(operator: Operator, given: list[tuple[Any, torch.Tensor]]) -> str:
    free = [(declared, tensor) for declared, tensor in given if declared.dtype is None]
    dtype = dtype_name(free[0][1]) if free else operator.dtypes[0]
    if dtype not in operator.dtypes:
        raise DTypeError(
            f"{free[0][0].name} has dtype {dtype}, but must have {' or '.join(operator.dtypes)}"
        )
    for declared, tensor in given:
        allowed = [declared.dtype or dtype, *(["float32"] if declared.or_float32 else [])]
        if dtype_name(tensor) not in allowed:
            like = "" if declared.dtype else f" like {free[0][0].name}"
            raise DTypeError(
                f"{declared.name} has dtype {dtype_name(tensor)}, but must have {allowed[0]}{like}"
            )
    return dtype


def _check_attribute(attribute: Attribute, value: Any) -> None:
    kind: Any = type(attribute.default)
    if not isinstance(value, (float, int) if kind is float else kind):
        raise TypeError(f"{attribute.name} must be a {kind.__name__}, not {type(value).__name__}")
    if attribute.between and not attribute.between[0] < value < attribute.between[1]:
        low, high = attribute.between
        raise ValueError(f"{attribute.name} is {value}, but must lie between {low} and {high}")
