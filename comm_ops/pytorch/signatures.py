"""The signature of `comm_ops.<operator>`, which follows from its declaration."""

import functools
import types
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

import torch
from torch.distributed import ProcessGroup
from torch.distributed.device_mesh import DeviceMesh

from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.pytorch.forms import options_of, other_groups, returned_outputs

_GROUP = ProcessGroup | DeviceMesh | None


@functools.cache
def signature_of(operator: Operator) -> Signature:
    """The inputs, the attributes, the groups, `out`, and then the keyword-only options."""
    listed: list[tuple[str, Any, Any]] = []
    for index, each in enumerate(operator.inputs):
        may_be_left_out = all(later.optional for later in operator.inputs[index:])
        default = None if may_be_left_out else Parameter.empty
        listed.append((each.name, _type_of(each, optional=each.optional), default))
    for attribute in operator.attributes:
        item: Any = attribute.item_type
        kind = Sequence[item] if attribute.is_list else item
        listed.append((attribute.name, kind, attribute.default))
    listed += [(name, _GROUP, None) for name in ("group", *other_groups(operator))]
    result = _result_type(operator)
    listed.append(("out", result and result | None, None))
    parameters = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=kind, default=default)
        for name, kind, default in listed
    ]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=str, default=choices[0])
        for name, choices in options_of(operator).items()
    ]
    return Signature(parameters, return_annotation=result)


def empty_function(name: str, signature: Signature) -> Callable[..., None]:
    """It does nothing, but raises Python's own TypeError for arguments that do not fit."""
    parameters = signature.parameters
    by_keyword = {p.name: p.default for p in parameters.values() if p.kind is p.KEYWORD_ONLY}
    code = _nothing.__code__.replace(
        co_name=name,
        co_argcount=len(parameters) - len(by_keyword),
        co_kwonlyargcount=len(by_keyword),
        co_nlocals=len(parameters),
        co_varnames=tuple(parameters),
    )
    defaults = [p.default for p in parameters.values() if p.name not in by_keyword]
    function = types.FunctionType(code, globals(), name)
    function.__qualname__ = name
    function.__defaults__ = tuple(each for each in defaults if each is not Parameter.empty)
    function.__kwdefaults__ = by_keyword or None
    function.__annotations__ = {p.name: p.annotation for p in parameters.values()}
    function.__annotations__["return"] = signature.return_annotation
    return function


def _nothing() -> None:
    pass


def _type_of(tensor: Tensor, *, optional: bool) -> Any:
    kind: Any = torch.Tensor if tensor.count is None else list[torch.Tensor]
    return kind | None if optional else kind


def _result_type(operator: Operator) -> Any:
    kinds = [_type_of(each, optional=bool(each.only_if)) for each in returned_outputs(operator)]
    if len(kinds) > 1:
        return types.GenericAlias(tuple, tuple(kinds))
    return kinds[0] if kinds else None
