"""Makes `comm_ops.<operator>`, with the signature that its declaration gives."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.autograd import forward_ad

from comm_ops.declaration import Attribute, Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.pytorch import eager
from comm_ops.pytorch.checks import Inputs, Outputs, check_out_like, refuse_gradient
from comm_ops.pytorch.failures import Telling, audience_of, tell_peers
from comm_ops.pytorch.forms import group_positions, is_ordinary, other_groups, returned_outputs
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.outputs import only_present
from comm_ops.pytorch.tensor_kinds import lazy_kind

_PLAIN = frozenset((torch.Tensor, torch.nn.Parameter))
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_grad_enabled = torch.is_grad_enabled
_mark_written = torch._C._increment_version


def signature_text(operator: Operator) -> str:
    """`(a: Tensor, ...) -> ...`, as Python source."""
    parameters = []
    for index, each in enumerate(operator.inputs):
        default = " = None" if all(later.optional for later in operator.inputs[index:]) else ""
        parameters.append(f"{each.name}: {_type_text(each)}{' | None' * each.optional}{default}")
    for attribute in operator.attributes:
        kind = attribute.item_type.__name__
        kind = f"Sequence[{kind}]" if attribute.is_list else kind
        parameters.append(f"{attribute.name}: {kind} = {attribute.default!r}")
    types = [_type_text(e) + " | None" * bool(e.only_if) for e in returned_outputs(operator)]
    result = f"tuple[{', '.join(types)}]" if len(types) > 1 else types[0] if types else "None"
    groups = ["group", *other_groups(operator)]
    parameters += [f"{name}: ProcessGroup | None = None" for name in groups]
    parameters.append(f"out: {f'{result} | ' if types else ''}None = None")
    return f"({', '.join(parameters)}) -> {result}"


def _type_text(tensor: Tensor) -> str:
    return "Tensor" if tensor.count is None else "list[Tensor]"


def make_function(operator: Operator, action: Callable[..., Any]) -> Callable[..., Any]:
    """A function that passes its arguments on as `action(operator, inputs, attributes, ...)`."""
    # Compiled from text, as dataclasses are: binding *args by hand would cost more than the kernel.
    inputs = "".join(f"{each.name}, " for each in operator.inputs)
    attributes = "".join(f"{each.name}, " for each in operator.attributes)
    groups = (
        "group" if is_ordinary(operator) else f"[{', '.join(['group', *other_groups(operator)])}]"
    )
    # The outer function sees every failure, even of arguments that do not fit the inner one.
    source = f"""
def {operator.name}{signature_text(operator)}:
    return _action(_operator, ({inputs}), ({attributes}), {groups}, out)

_inner = {operator.name}

def {operator.name}(*arguments, **keywords):
    try:
        return _inner(*arguments, **keywords)
    except BaseException as error:
        _tell_peers(_audience_of(_groups, arguments, keywords), error, _operator)
        raise
"""
    scope: dict[str, Any] = {"Tensor": torch.Tensor, "ProcessGroup": dist.ProcessGroup}
    scope.update(_action=action, _operator=operator, Sequence=Sequence)
    scope.update(
        _tell_peers=tell_peers, _audience_of=audience_of, _groups=group_positions(operator)
    )
    scope.update(inf=math.inf, nan=math.nan)  # as repr() spells such defaults
    exec(compile(source, f"<comm_ops.{operator.name}>", "exec"), scope)
    function = functools.update_wrapper(scope[operator.name], scope["_inner"])
    function.__module__ = "comm_ops"
    shapes = [f"{each.name}: ({each.shape})" for each in operator.tensors]
    function.__doc__ = f"{operator.summary}\n\nShapes, for R ranks: {'; '.join(shapes)}."
    return function


def call(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Any
) -> Any:
    if out is not None and type(out) is not tuple:
        out = as_outputs(out)
    if _is_dynamo_compiling():
        outputs = _through_dispatcher(operator, inputs, attributes, group, out)
    elif forward_ad._current_level < 0 and (
        repeated := eager.repeat(operator, inputs, attributes, group, out, True)
    ):
        outputs = repeated
    else:
        outputs = _new_call(operator, inputs, attributes, group, out)
    return outputs[0] if len(outputs) == 1 else outputs


def as_outputs(out: Any) -> tuple[Any, ...]:
    return tuple(out) if isinstance(out, (tuple, list)) else (out,)


def _new_call(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Any
) -> Outputs:
    if _is_dynamo_compiling():
        # It has given up on the caller's frame, and would try each of ours in turn.
        return torch.compiler.disable(_new_call)(operator, inputs, attributes, group, out)
    if _needs_dispatcher(inputs, out or ()):
        # The dispatcher's own complaints would name neither the rule nor, often, the argument.
        if out is not None or not _suits_schema(operator, inputs, attributes, group):
            with _untraced():
                eager.check_arguments(operator, inputs, attributes, group, out)
        with Telling():
            return _through_dispatcher(operator, inputs, attributes, group, out)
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
        or torch._C._is_tracing()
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


def _through_dispatcher(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Any
) -> Outputs:
    if out is not None and _grad_enabled():
        refuse_gradient(out)
        for declared, tensor in zip(operator.inputs, inputs, strict=True):
            if tensor is not None and tensor.requires_grad:
                raise ValueError(f"out cannot be used when {declared.name} requires a gradient")
    name = "" if group is None or not operator.communicates else getattr(group, "group_name", group)
    function = getattr(torch.ops.comm_ops, operator.name)
    outputs = as_outputs(function(*inputs, *attributes, group_name=name))
    if out is None:
        return outputs
    if _is_dynamo_compiling():
        if operator.communicates:
            torch.ops.comm_ops_collectives.check_out(operator.name, out, outputs, name)
        # copy_ would cast and broadcast.
        check_out_like(operator, out, outputs)
    for result, target, output in zip(operator.outputs, out, outputs, strict=True):
        if output is not None:
            (target[: output.size(0)] if result.longer else target).copy_(output)
    return tuple(None if e is None else target for e, target in zip(outputs, out, strict=True))
