"""A call such as `Muls<float>(to, from, ...)` with no `AscendC::` and no using-directive.

CANN's compiler finds the function through its arguments, as C++20 does. g++ does so too once it
sees any function template of that name, so the unit gets one that no call can choose.
"""

from comm_ops.build.dialect.functions import free_functions
from comm_ops.build.dialect.unit import Unit, is_name

_OWN_HEADERS = "comm_ops/native/"
_BEFORE_OTHER_NAMES = ("::", ".", "->", "template")


def declare_called_templates(unit: Unit) -> None:
    tokens = unit.tokens
    if any(
        tokens[i + 2 : i + 4] == ["AscendC", ";"] and _is_users(unit, i)
        for i in _using_directives(unit)
    ):
        return
    called = {
        tokens[index - 1]
        for index in unit.find("<")
        if is_name(tokens[index - 1])
        and tokens[index - 2] not in _BEFORE_OTHER_NAMES
        and (end := unit.closing(index))
        and tokens[end + 1] == "("
        and _is_users(unit, index)
    }
    types = {tokens[i + 1] for key in ("struct", "class", "using") for i in unit.find(key)}
    templates = {
        each.signature[0]
        for each in (free_functions(unit) if called - types else ())
        if each.namespace == ("AscendC",) and tokens[each.start] == "template"
    }
    for name in sorted(called & templates - types):
        unit.insert(0, f"template <template <char, char> class> void {name}();")


def _using_directives(unit: Unit) -> list[int]:
    return [index for index in unit.find("using") if unit.tokens[index + 1] == "namespace"]


def _is_users(unit: Unit, index: int) -> bool:
    return _OWN_HEADERS not in unit.place(index)[0]
