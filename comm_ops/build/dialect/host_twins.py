"""A host function and a core's function with one name and the same parameters, in two namespaces.

On a core, CANN's compiler sees only the core's. g++ would find the call ambiguous, so the host's
gets an empty pack of parameters, with which it loses to the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from comm_ops.build.dialect.launches import declarator
from comm_ops.build.dialect.templates import without_name
from comm_ops.build.dialect.unit import Unit

_PACK = "comm_ops_nothing"


@dataclass(frozen=True)
class _Function:
    start: int
    closing: int  # of its parameters
    namespace: tuple[str, ...]
    signature: tuple[str, ...]
    is_for_cores: bool


def prefer_core_functions(unit: Unit) -> None:
    """The unit must still have its `__aicore__`."""
    functions = list(_free_functions(unit, 0, len(unit.tokens) - 1, ()))
    homes: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for each in functions:
        if each.is_for_cores:
            homes.setdefault(each.signature, set()).add(each.namespace)
    for each in functions:
        twins = homes.get(each.signature)
        # The simulator's own functions have no mark.
        if twins and each.namespace not in twins and each.namespace[:1] != ("AscendC",):
            _add_pack(unit, each)


def _add_pack(unit: Unit, function: _Function) -> None:
    if unit.tokens[function.start] != "template":
        unit.insert(function.start, f"template <class... {_PACK}>")
    elif end := unit.closing(function.start + 1):
        unit.insert(end, f", class... {_PACK}")
    unit.insert(function.closing, f", {_PACK}...")


def _free_functions(
    unit: Unit, start: int, stop: int, namespace: tuple[str, ...]
) -> Iterator[_Function]:
    tokens = unit.tokens
    for index in unit.outermost(start, stop):
        if tokens[index] not in (";", "{"):
            continue
        end = (unit.closing(index) or index) if tokens[index] == "{" else index
        if tokens[index] == "{" and "namespace" in tokens[start:index]:
            names = (word for word in tokens[start:index] if word not in ("namespace", "::"))
            yield from _free_functions(unit, index + 1, end, (*namespace, *names))
        elif function := _function_at(unit, start, namespace):
            yield function
        start = end + 1


def _function_at(unit: Unit, start: int, namespace: tuple[str, ...]) -> _Function | None:
    tokens = unit.tokens
    name, opening = declarator(unit, start)
    if name is None or opening != name + 1 or not (closing := unit.closing(opening)):
        return None
    before = tokens[start:name]
    types = [
        "".join(tokens[slice(*without_name(unit, s))]) for s in unit.split(opening + 1, closing)
    ]
    if not before or before[-1] == "::" or "extern" in before or types in ([], ["void"]):
        return None
    is_for_cores = "__aicore__" in before or "aicore" in before
    return _Function(start, closing, namespace, (tokens[name], *types), is_for_cores)
