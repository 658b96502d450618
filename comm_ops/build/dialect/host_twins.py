"""A host function and a core's function with one name and the same parameters, in two namespaces.

On a core, CANN's compiler sees only the core's. g++ would find the call ambiguous, so the host's
gets an empty pack of parameters, with which it loses to the other.
"""

from comm_ops.build.dialect.functions import Function, free_functions
from comm_ops.build.dialect.unit import Unit

_PACK = "comm_ops_nothing"


def prefer_core_functions(unit: Unit) -> None:
    """The unit must still have its `__aicore__`."""
    functions = free_functions(unit)
    homes: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for each in functions:
        if each.is_for_cores:
            homes.setdefault(each.signature, set()).add(each.namespace)
    for each in functions:
        twins = homes.get(each.signature)
        # The simulator's own functions have no mark.
        if twins and each.namespace not in twins and each.namespace[:1] != ("AscendC",):
            _add_pack(unit, each)


def _add_pack(unit: Unit, function: Function) -> None:
    if unit.tokens[function.start] != "template":
        unit.insert(function.start, f"template <class... {_PACK}>")
    elif end := unit.closing(function.start + 1):
        unit.insert(end, f", class... {_PACK}")
    unit.insert(function.closing, f", {_PACK}...")
