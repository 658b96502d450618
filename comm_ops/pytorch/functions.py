"""Makes `comm_ops.<operator>`, with the signature that its declaration gives."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from comm_ops.declaration import Operator
from comm_ops.pytorch.extension import Shortcut, shortcut_of
from comm_ops.pytorch.failures import audience_of, tell_peers
from comm_ops.pytorch.forms import group_positions, is_ordinary, other_groups
from comm_ops.pytorch.routing import route
from comm_ops.pytorch.signatures import empty_function, signature_of

_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


def make_function(operator: Operator, action: Callable[..., Any]) -> Callable[..., Any]:
    """A function that passes its arguments on to `action`, in the form that `route` takes.

    If `action` is `route`, a call that is like an earlier one does not get that far.
    """
    signature = signature_of(operator)
    require_fitting = empty_function(operator.name, signature)
    names = tuple(signature.parameters)
    defaults = {name: each.default for name, each in signature.parameters.items()}
    first_attribute = len(operator.inputs)
    first_group = first_attribute + len(operator.attributes)
    out = first_group + 1 + len(other_groups(operator))
    has_one_group, groups = is_ordinary(operator), group_positions(operator)
    shortcut = shortcut_of(operator) if action is route else Shortcut(operator)

    def bind_and_act(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        require_fitting(*arguments, **keywords)
        # No comprehensions: torch.compile may take each for a frame of its own.
        values, options = arguments, {}
        for name in names[len(arguments) : out + 1]:
            values += (keywords[name] if name in keywords else defaults[name],)
        for name in names[out + 1 :]:
            if name in keywords:
                options[name] = keywords[name]
        return action(
            operator,
            values[:first_attribute],
            values[first_attribute:first_group],
            values[first_group] if has_one_group else values[first_group:out],
            values[out],
            **options,
        )

    def function(*arguments: Any, **keywords: Any) -> Any:
        try:
            if _is_dynamo_compiling() or (result := shortcut.call(arguments, keywords)) is None:
                return bind_and_act(arguments, keywords)
            return result
        except BaseException as error:
            tell_peers(audience_of(groups, arguments, keywords), error, operator)
            raise

    # torch.compile keeps its graphs by code object, and only a few for each.
    for each in (function, bind_and_act):
        each.__code__ = each.__code__.replace(co_name=operator.name)
    functools.update_wrapper(function, require_fitting)
    function.__module__ = "comm_ops"
    shapes = [f"{each.name}: ({each.shape})" for each in operator.tensors]
    function.__doc__ = f"{operator.summary}\n\nShapes, for R ranks: {'; '.join(shapes)}."
    return function
