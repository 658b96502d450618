"""Finds the functions with parameters that a unit declares outside classes."""

from collections.abc import Iterator
from dataclasses import dataclass

from comm_ops.build.dialect.launches import declarator
from comm_ops.build.dialect.templates import without_name
from comm_ops.build.dialect.unit import Unit


@dataclass(frozen=True)
class Function:
    start: int
    closing: int  # of its parameters
    namespace: tuple[str, ...]
    signature: tuple[str, ...]  # its name, then the types of its parameters
    is_for_cores: bool


def free_functions(unit: Unit) -> list[Function]:
    return list(_functions_in(unit, 0, len(unit.tokens) - 1, ()))


def _functions_in(
    unit: Unit, start: int, stop: int, namespace: tuple[str, ...]
) -> Iterator[Function]:
    tokens = unit.tokens
    for index in unit.outermost(start, stop):
        if tokens[index] not in (";", "{"):
            continue
        end = (unit.closing(index) or index) if tokens[index] == "{" else index
        if tokens[index] == "{" and "namespace" in tokens[start:index]:
            names = (word for word in tokens[start:index] if word not in ("namespace", "::"))
            yield from _functions_in(unit, index + 1, end, (*namespace, *names))
        elif function := _function_at(unit, start, namespace):
            yield function
        start = end + 1


def _function_at(unit: Unit, start: int, namespace: tuple[str, ...]) -> Function | None:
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
    return Function(start, closing, namespace, (tokens[name], *types), is_for_cores)
