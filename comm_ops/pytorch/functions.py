"""Makes `comm_ops.<operator>`, with the signature that its declaration gives."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.pytorch import eager
from comm_ops.pytorch.checks import Inputs, check_out, refuse_gradient
from comm_ops.pytorch.forms import is_ordinary, other_groups, returned_outputs

_PLAIN = frozenset((torch.Tensor, torch.nn.Parameter, type(None)))
_is_compiling = torch.compiler.is_compiling
_active_modes = torch._C._len_torch_dispatch_stack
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
    types = [_type_text(each) for each in returned_outputs(operator)]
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
    source = (
        f"def {operator.name}{signature_text(operator)}:\n"
        f"    return _action(_operator, ({inputs}), ({attributes}), {groups}, out)"
    )
    scope: dict[str, Any] = {"Tensor": torch.Tensor, "ProcessGroup": dist.ProcessGroup}
    scope.update(_action=action, _operator=operator, Sequence=Sequence)
    scope.update(inf=math.inf, nan=math.nan)  # as repr() spells such defaults
    exec(compile(source, f"<comm_ops.{operator.name}>", "exec"), scope)
    function = scope[operator.name]
    function.__module__ = "comm_ops"
    shapes = [f"{each.name}: ({each.shape})" for each in operator.tensors]
    function.__doc__ = f"{operator.summary}\n\nShapes, for R ranks: {'; '.join(shapes)}."
    return function


def call(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Any
) -> Any:
    if out is not None:
        if type(out) is not tuple:
            out = as_outputs(out)
        if _grad_enabled():
            refuse_gradient(out)
    if _is_compiling() or _active_modes() or _needs_dispatcher(inputs):
        outputs = _through_dispatcher(operator, inputs, attributes, group, out)
    else:
        outputs = eager.run(operator, inputs, attributes, group, out)
        if out is not None:
            _mark_written(out)
    return outputs[0] if len(outputs) == 1 else outputs


def as_outputs(out: Any) -> tuple[Any, ...]:
    return tuple(out) if isinstance(out, (tuple, list)) else (out,)


def _needs_dispatcher(inputs: Inputs) -> bool:
    for tensor in inputs:
        if type(tensor) not in _PLAIN:
            return isinstance(tensor, torch.Tensor)
        if tensor is not None and tensor.requires_grad and _grad_enabled():
            return True
    return inputs[0] is not None and inputs[0].is_meta


def _through_dispatcher(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Any
) -> eager.Outputs:
    if not _is_compiling():
        # The dispatcher's own complaints would name neither the rule nor, often, the argument.
        eager.check_arguments(operator, inputs, attributes, group, out)
    if out is not None and _grad_enabled():
        for declared, tensor in zip(operator.inputs, inputs, strict=True):
            if tensor is not None and tensor.requires_grad:
                raise ValueError(f"out cannot be used when {declared.name} requires a gradient")
    name = "" if group is None or not operator.communicates else getattr(group, "group_name", group)
    outputs = as_outputs(getattr(torch.ops.comm_ops, operator.name)(*inputs, *attributes, name))
    if out is None:
        return outputs
    # copy_ would cast and broadcast.
    wanted = [(each.shape, each.dtype) for each in outputs]
    check_out(operator.outputs, out, wanted, outputs[0].device)
    for result, target, output in zip(operator.outputs, out, outputs, strict=True):
        (target[: len(output)] if result.longer else target).copy_(output)
    return out
