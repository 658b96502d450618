"""The way of a call that is not like a remembered one: to torch's dispatcher, or to the kernel."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from comm_ops.declaration import Attribute, Operator
from comm_ops.pytorch import autocast, eager
from comm_ops.pytorch.checks import Inputs, Outputs, check_options, check_out_like, refuse_gradient
from comm_ops.pytorch.failures import Telling
from comm_ops.pytorch.groups import member_group, name_of
from comm_ops.pytorch.outputs import only_present
from comm_ops.pytorch.tensor_kinds import dtensors_in, is_tracing, lazy_kind

_PLAIN = frozenset((torch.Tensor, torch.nn.Parameter))
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_grad_enabled = torch.is_grad_enabled
_mark_written = torch._C._increment_version


def route(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Any,
    **options: Any,
) -> Any:
    """Takes the user's arguments as they came, and returns what the user gets."""
    if out is not None:
        out = as_outputs(out)
    way = through_dispatcher if _is_dynamo_compiling() else new_call
    outputs = way(operator, inputs, attributes, group, out, options)
    return outputs[0] if len(outputs) == 1 else outputs


def as_outputs(out: Any) -> tuple[Any, ...]:
    return tuple(out) if isinstance(out, (tuple, list)) else (out,)


def new_call(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Any,
    options: Mapping[str, Any],
) -> Outputs:
    if _is_dynamo_compiling():
        # It has given up on the caller's frame, and would try each of ours in turn.
        return torch.compiler.disable(new_call)(operator, inputs, attributes, group, out, options)
    check_options(operator, options)
    if dtensors_in(inputs):
        from comm_ops.pytorch import dtensors

        def local_call(local: Inputs, member: Any, chosen: Mapping[str, Any]) -> Outputs:
            return new_call(operator, tuple(local), attributes, member, None, chosen)

        return dtensors.call(operator, inputs, group, out, local_call)
    if out is None:
        inputs = autocast.cast_inputs(operator, inputs)
    if _needs_dispatcher(inputs, out or ()):
        # The dispatcher's own complaints would name neither the rule nor, often, the argument.
        if out is not None or not _suits_schema(operator, inputs, attributes, group):
            with _untraced():
                eager.check_arguments(operator, inputs, attributes, group, out)
        with Telling():
            return through_dispatcher(operator, inputs, attributes, group, out, options)
    if out is not None and _grad_enabled():
        refuse_gradient(out)
    outputs = eager.run(operator, inputs, attributes, group, out, direct=True)
    if out is not None:
        _mark_written(only_present(outputs))
    return outputs


def _suits_schema(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any
) -> bool:
    """If so, the call reaches our kernel unchanged, which makes the same checks only once."""
    if operator.communicates:
        member_group(group)
    return all(
        declared.optional if each is None else type(each) in _PLAIN and not _is_special(each)
        for declared, each in zip(operator.inputs, inputs, strict=True)
    ) and all(
        _has_type(declared, each)
        for declared, each in zip(operator.attributes, attributes, strict=True)
    )


def _has_type(attribute: Attribute, value: Any) -> bool:
    if not attribute.is_list:
        return type(value) is attribute.item_type
    return type(value) in (list, tuple) and {*map(type, value)} <= {attribute.item_type}


def _is_special(tensor: torch.Tensor) -> bool:
    return tensor.is_nested or tensor.layout != torch.strided


def _needs_dispatcher(inputs: Inputs, out: Sequence[Any]) -> bool:
    """Whether torch has to see the call, to record it or to work out what its tensors hold."""
    if (
        torch._C._len_torch_dispatch_stack()
        or is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch.compiler.is_compiling()
        or forward_ad._current_level >= 0
    ):
        return True
    if _grad_enabled() and any(getattr(each, "requires_grad", False) for each in inputs):
        return True
    tensors = (each for each in (*inputs, *out) if isinstance(each, torch.Tensor))
    return any(type(each) not in _PLAIN or each.is_meta or lazy_kind(each) for each in tensors)


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    """Under torch.jit.trace, sizes are tensors."""
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def through_dispatcher(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Any,
    options: Mapping[str, Any],
) -> Outputs:
    if out is not None and _grad_enabled():
        refuse_gradient(out)
        for declared, tensor in zip(operator.inputs, inputs, strict=True):
            if tensor is not None and tensor.requires_grad:
                raise ValueError(f"out cannot be used when {declared.name} requires a gradient")
    name = name_of(group) if operator.communicates else ""
    function = getattr(torch.ops.comm_ops, operator.name)
    if out is None:
        return as_outputs(function(*inputs, *attributes, group_name=name, **options))
    with autocast.switched_off(operator, inputs):
        outputs = as_outputs(function(*inputs, *attributes, group_name=name, **options))
    if _is_dynamo_compiling():
        if operator.communicates:
            torch.ops.comm_ops_collectives.check_out(operator.name, out, outputs, name)
        # copy_ would cast and broadcast.
        check_out_like(operator, out, outputs)
    for result, target, output in zip(operator.outputs, out, outputs, strict=True):
        if output is not None:
            (target[: output.size(0)] if result.longer else target).copy_(output)
    return tuple(None if e is None else target for e, target in zip(outputs, out, strict=True))
