"""Makes `comm_ops.<operator>`, with the signature that its declaration gives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.autograd import forward_ad

from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.pytorch import eager
from comm_ops.pytorch.checks import Inputs
from comm_ops.pytorch.failures import audience_of, tell_peers
from comm_ops.pytorch.forms import group_positions, is_ordinary, other_groups, returned_outputs
from comm_ops.pytorch.routing import as_outputs, route

_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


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
    if (
        not _is_dynamo_compiling()
        and forward_ad._current_level < 0
        and (outputs := eager.repeat(operator, inputs, attributes, group, out, True))
    ):
        return outputs[0] if len(outputs) == 1 else outputs
    return route(operator, inputs, attributes, group, out)
