"""Makes `comm_ops.<operator>`, with the signature that its declaration gives."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.declaration import Operator
from comm_ops.pytorch import eager
from comm_ops.pytorch.checks import Inputs, check_out, refuse_gradient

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
        parameters.append(f"{each.name}: Tensor{' | None' if each.optional else ''}{default}")
    for attribute in operator.attributes:
        kind = type(attribute.default).__name__
        parameters.append(f"{attribute.name}: {kind} = {attribute.default!r}")
    count = len(operator.outputs)
    result = "Tensor" if count == 1 else f"tuple[{', '.join(['Tensor'] * count)}]"
    parameters += ["group: ProcessGroup | None = None", f"out: {result} | None = None"]
    return f"({', '.join(parameters)}) -> {result}"


def make_function(operator: Operator, action: Callable[..., Any]) -> Callable[..., Any]:
    """A function that passes its arguments on as `action(operator, inputs, attributes, ...)`."""
    # Compiled from text, as dataclasses are: binding *args by hand would cost more than the kernel.
    inputs = "".join(f"{each.name}, " for each in operator.inputs)
    attributes = "".join(f"{each.name}, " for each in operator.attributes)
    source = (
        f"def {operator.name}{signature_text(operator)}:\n"
        f"    return _action(_operator, ({inputs}), ({attributes}), group, out)"
    )
    scope: dict[str, Any] = {"Tensor": torch.Tensor, "ProcessGroup": dist.ProcessGroup}
    scope.update(_action=action, _operator=operator)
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
    if _is_compiling():
        # copy_ would cast and broadcast.
        check_out(operator, out, [(each.shape, each.dtype) for each in outputs], outputs[0].device)
    return tuple(target.copy_(output) for target, output in zip(out, outputs, strict=True))
