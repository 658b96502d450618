"""Hides from the host's pass the bodies of functions that run only on a core.

They may use names that are declared only under a core's macros, such as `__DAV_CUBE__`. The host
could not call them on a card either.
"""

from comm_ops.build.dialect.launches import declarator
from comm_ops.build.dialect.unit import Span, Unit, is_name

_PLACES = ("__aicore__", "__host__")
# The host needs these bodies: to run them, or for a constant's value or a function's type.
_NEEDS_ITS_BODY = {"__host__", "__global__", "constexpr", "consteval", "auto"}
_REFUSAL = "{ ::comm_ops::direct::refuse_call_from_host(__func__); }"


def remove_places(unit: Unit) -> None:
    """It comes before the other rewrites, which may copy a declaration."""
    for index, token in enumerate(unit.tokens):
        if token in _PLACES:
            unit.replace(index, index + 1, "")


def empty_device_functions(unit: Unit) -> None:
    """It comes after them, since it drops their edits of those bodies."""
    tokens, done = unit.tokens, 0
    for mark, token in enumerate(tokens):
        is_mark = token == "__aicore__" or (
            token == "[" and tokens[mark + 1 : mark + 3] == ["aicore", "]"]
        )
        if is_mark and mark >= done and (body := _body_for_cores_only(unit, mark)):
            unit.replace(*body, _REFUSAL)
            done = body[1]


def _body_for_cores_only(unit: Unit, mark: int) -> Span | None:
    tokens, start = unit.tokens, mark
    while tokens[start - 1] not in (";", "{", "}", ""):
        start -= 1
    name, opening = declarator(unit, mark)
    closing = unit.closing(opening) if opening else None
    # A lambda has no name.
    if name is None or closing is None:
        return None
    if any(tokens[index] in _NEEDS_ITS_BODY for index in unit.outermost(start, name)):
        return None
    has_initializers = False
    for index in unit.outermost(closing + 1, len(tokens)):
        token, before = tokens[index], tokens[index - 1]
        if token in (";", "=", "}", ")"):
            break
        has_initializers |= token == ":"
        if token == "{" and not (has_initializers and (is_name(before) or before == ">")):
            last = unit.closing(index)
            return (index, last + 1) if last else None
    return None
