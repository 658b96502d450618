"""Checks a call's tensors against the declaration. Each error names the argument and the rule."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from comm_ops.declaration import Attribute, Operator, Output
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import ShapeError
from comm_ops.pytorch.forms import follows_shapes, options_of
from comm_ops.pytorch.kernels import kernel_and_soc
from comm_ops.pytorch.outputs import may_have_gaps, only_present, zeros
from comm_ops.pytorch.resolving import DTypeError, Given, Place, resolve_given
from comm_ops.pytorch.tensor_kinds import dtensors_in, lazy_kind

Inputs = Sequence[torch.Tensor | None]
Outputs = Sequence[Any]
"""A tensor for each declared output, or None for one that the call does not have."""


class CheckedCall:
    """What follows from valid inputs. Sizes may be symbolic, as under torch.compile."""

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Any],
        attributes: Sequence[Any],
        place: Place,
        out: Mapping[str, Any] | None = None,
        home: torch.device | None = None,
    ) -> None:
        """`out` is by output. `home` is the device of a call that is given no tensor."""
        self.operator = operator
        given = _given_inputs(operator, inputs)
        outputs = _given_outputs(operator, out or {})
        self.device = (
            _common_device(given) or _common_device(outputs) or home or torch.device("cpu")
        )
        self.kernel, self.soc = kernel_and_soc(operator, self.device)
        pairs = zip(operator.attributes, attributes, strict=True)
        values = {each.name: _checked_attribute(each, value) for each, value in pairs}
        self.resolved: ResolvedCall
        self.resolved, shapes = resolve_given(
            operator, {**given, **outputs}, values, place, self.kernel, self.soc
        )
        elements = (tensor for tensors in given.values() for tensor in tensors)
        names = (each.name for each in self.resolved.inputs)
        self.inputs: dict[str, torch.Tensor] = dict(zip(names, elements, strict=True))
        self.outputs: list[tuple[Shape, torch.dtype]] = [
            (shapes[output.name], self._torch_dtype(output.name))
            for output in self.resolved.outputs
            if not output.overwrites
        ]
        for name in self.inputs:
            self._torch_dtype(name)

    @property
    def present(self) -> list[bool]:
        """For each declared output of an ordinary operator, whether this call has it."""
        return [each.name in self.resolved.tensors for each in self.operator.outputs]

    def new_outputs(self, *, defined: bool = False) -> tuple[torch.Tensor, ...]:
        """Those that the call has. `defined`: with zeros where the kernel may write nothing."""
        declared = (each for each in self.resolved.outputs if not each.overwrites)
        return tuple(
            zeros(shape, dtype, self.device)
            if defined and may_have_gaps(output)
            else torch.empty(shape, dtype=dtype, device=self.device)
            for output, (shape, dtype) in zip(declared, self.outputs, strict=True)
        )

    def _torch_dtype(self, name: str) -> torch.dtype:
        dtype = self.resolved.tensors[name].dtype
        # torch.int4 is only a label: torch cannot pack two elements in a byte.
        if dtype == "int4" or not hasattr(torch, dtype):
            raise DTypeError(f"{name} is {dtype} in this call, which torch tensors cannot hold")
        return getattr(torch, dtype)


def check_out(
    declared: Sequence[Output],
    out: Sequence[Any],
    outputs: Sequence[tuple[Shape, torch.dtype] | None],
    device: torch.device,
) -> None:
    """What stands in the place of an output that the call does not have is ignored."""
    if len(out) != len(declared):
        names = ", ".join(output.name for output in declared)
        raise ValueError(f"out must hold {len(declared)} tensor(s): {names}")
    for output, tensor, form in zip(declared, out, outputs, strict=True):
        if form is None:
            continue
        name, (shape, dtype) = f"out ({output.name})", form
        _require_dense(name, tensor)
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, but must be on {device}")
        if tensor.dtype != dtype:
            raise DTypeError(f"{name} has dtype {tensor.dtype}, but must have {dtype}")
        given = tuple(tensor.shape)
        has_room = output.longer and given[1:] == tuple(shape[1:]) and given >= tuple(shape)
        if not has_room and given != shape:
            wanted = f"{'at least ' * output.longer}{tuple(shape)}"
            raise ShapeError(f"{name} has shape {given}, but must be {wanted}")
        if not tensor.is_contiguous():
            raise ValueError(f"{name} must be contiguous")


def check_out_like(operator: Operator, out: Outputs, results: Outputs) -> None:
    if dtensors_in(results):
        refuse_dtensors_with_out(out)
    wanted = [None if each is None else (each.shape, each.dtype) for each in results]
    check_out(operator.outputs, out, wanted, only_present(results)[0].device)


def refuse_dtensors_with_out(out: Any) -> None:
    if out is not None:
        raise TypeError(
            "out cannot go with DTensors: leave it out, or pass each one's .to_local(), with its "
            ".device_mesh as group"
        )


def check_options(operator: Operator, given: Mapping[str, Any]) -> None:
    for name, allowed in options_of(operator).items() if given else ():
        if name in given and not (isinstance(given[name], str) and given[name] in allowed):
            choices = " or ".join(f'"{each}"' for each in allowed)
            raise ValueError(f"{name} must be {choices}, not {given[name]!r}")


def refuse_gradient(out: Sequence[Any]) -> None:
    """Autograd would not see the write, and would differentiate what the tensor held before."""
    for tensor in out:
        if getattr(tensor, "requires_grad", False):
            raise ValueError("out requires a gradient: detach it, or call under torch.no_grad()")


def refuse_overlap(operator: Operator, inputs: Inputs, out: Outputs) -> None:
    written = [f"out ({each.name})" for each in operator.outputs]
    pairs = zip([*(each.name for each in operator.inputs), *written], (*inputs, *out), strict=True)
    refuse_shared_memory({name: each for name, each in pairs if each is not None}, written)


def refuse_shared_memory(tensors: Mapping[str, torch.Tensor], written: Sequence[str]) -> None:
    """Peers read inputs in place while outputs are written, so no two may share bytes."""
    plain = {name: each for name, each in tensors.items() if each.numel() and not lazy_kind(each)}
    extents = {name: _extent(tensor) for name, tensor in plain.items()}
    earlier = [name for name in extents if name not in written]
    for name in (name for name in written if name in extents):
        start, end = extents[name]
        for other in earlier:
            if start < extents[other][1] and extents[other][0] < end:
                raise ValueError(f"{name} overlaps {other}, but must have memory of its own")
        earlier.append(name)


def _extent(tensor: torch.Tensor) -> tuple[int, int]:
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _require_dense(name: str, tensor: Any) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
    if dtensors_in([tensor]):
        raise TypeError(
            f"{name} is a DTensor, but must be a plain tensor here: pass its "
            ".to_local(), with its .device_mesh as group"
        )
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor")


def _tensors_in(declared: Tensor, name: str, value: Any) -> Sequence[torch.Tensor]:
    if declared.count is None:
        _require_dense(name, value)
        return [value]
    if not isinstance(value, list | tuple):
        raise TypeError(f"{name} must be a list of tensors, not {type(value).__name__}")
    for index, tensor in enumerate(value):
        _require_dense(f"{name}[{index}]", tensor)
    return value


def _given_inputs(operator: Operator, inputs: Sequence[Any]) -> Given:
    return {
        declared.name: _tensors_in(declared, declared.name, value)
        for declared, value in zip(operator.inputs, inputs, strict=True)
        if value is not None or not declared.optional
    }


def _given_outputs(operator: Operator, out: Mapping[str, Any]) -> Given:
    return {
        each.name: _tensors_in(each, f"out ({each.name})", out[each.name])
        for each in operator.outputs
        if each.name in out and not (each.only_if and out[each.name] is None)
    }


def _common_device(given: Given) -> torch.device | None:
    devices = [(name, tensor.device) for name, tensors in given.items() for tensor in tensors]
    for name, device in devices:
        if device != devices[0][1]:
            raise ValueError(
                f"{name} is on device {device}, but {devices[0][0]} is on {devices[0][1]}"
            )
    return devices[0][1] if devices else None


def _checked_attribute(attribute: Attribute, value: Any) -> Any:
    name, kind = attribute.name, attribute.item_type
    if attribute.is_list and not isinstance(value, list | tuple):
        raise TypeError(f"{name} must be a list of {kind.__name__}, not {type(value).__name__}")
    also = int if kind is float else torch.SymInt if follows_shapes(attribute) else kind
    for item in value if attribute.is_list else [value]:
        if not isinstance(item, (kind, also)):
            wanted = f"a {'list of ' * attribute.is_list}{kind.__name__}"
            raise TypeError(f"{name} must be {wanted}, not {type(item).__name__}")
        if attribute.between and not attribute.between[0] < item < attribute.between[1]:  # type: ignore[operator]
            low, high = attribute.between
            raise ValueError(f"{name} is {value}, but must lie between {low} and {high}")
    return tuple(value) if attribute.is_list else value
