"""Rewrites `kernel<<<...>>>(...)` and the kernels that it launches, for one pass over a source.

On the host a kernel's body becomes a stub that queues the launch. For a core it stays as it is, and
what only the host would run is left for the compiler to drop. Both passes see the same
declarations, so they give a kernel the same symbol.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from comm_ops.build.dialect.unit import Span, Unit, is_name

# A stub has a local type, whose name is this and the kernel's task type.
TAG_PREFIX = "comm_ops_kernel_"
UNKNOWN_TASK_TYPE = "ANY"
DEVICE_MAIN = "comm_ops_device_main"

TASK_TYPE_OF_QUALIFIER = {
    "__vector__": "AIV_ONLY",
    "__cube__": "AIC_ONLY",
    "__mix__(0,1)": "MIX_AIV_1_0",
    "__mix__(1,0)": "MIX_AIC_1_0",
    "__mix__(1,1)": "MIX_AIC_1_1",
    "__mix__(1,2)": "MIX_AIC_1_2",
}
_WORKSPACE = "__kfc_workspace__"
_TAKE_PARENTHESES = ("__attribute__", "__mix__", "__launch_bounds__", "alignas", "decltype")
_BEFORE_AN_EXPRESSION = ("else", "return", "do", "if", "while", "for", "switch", "constexpr")
_RESTRICT = ("__restrict", "__restrict__")
_NOT_A_TYPE = ("const", "volatile", "typename", "struct", "class", "enum", "union", _WORKSPACE)
_ENDS_A_TYPE = re.compile(
    r"const|volatile|void|bool|char|short|int|long|float|double|signed|unsigned|auto"
    rf"|__restrict(__)?|{_WORKSPACE}"
)


@dataclass(frozen=True)
class _Kernel:
    mark: int  # its __global__
    name: str
    parameters: Span
    body: Span | None
    task_type: str | None


@dataclass(frozen=True)
class HostPass:
    unit_symbol: str  # of the DeviceUnit that has this source's kernels
    # Older projects mark the system's workspace by its place, counted from the last parameter.
    workspace_from_end: int | None = None

    def __call__(self, unit: Unit) -> None:
        kernels = list(_kernels(unit))
        declared = {kernel.name: kernel.task_type for kernel in kernels if not kernel.body}
        _rewrite_launches(unit)
        _remove_qualifiers(unit)
        for kernel in kernels:
            if kernel.body:
                task_type = kernel.task_type or declared.get(kernel.name) or UNKNOWN_TASK_TYPE
                unit.replace(*kernel.body, self._stub(unit, kernel, task_type))

    def _stub(self, unit: Unit, kernel: _Kernel, task_type: str) -> str:
        spans = unit.split(*kernel.parameters)
        spans = [] if unit.spelled(*kernel.parameters) == "void" else spans
        names, labels = [], []
        for number, span in enumerate(spans, 1):
            words = [unit.tokens[index] for index in unit.outermost(*span)]
            name = _parameter_name(unit, span, number)
            pack = "..." if "..." in words else ""
            is_workspace = _WORKSPACE in words or len(spans) - number == self.workspace_from_end
            names.append((name, pack))
            labels.append(
                "@" * is_workspace + name.replace("comm_ops_argument_", "argument ") + pack
            )
        for index in range(*kernel.parameters):
            if unit.tokens[index] in _RESTRICT:
                unit.replace(index, index + 1, "")
        types = ", ".join(f"decltype({name}){pack}" for name, pack in names)
        values = "".join(f", {name}{pack}" for name, pack in names)
        tag = TAG_PREFIX + task_type
        return (
            f"{{ struct {tag} {{}}; ::comm_ops::direct::Stub<{types}>::launch("
            f'::{self.unit_symbol}, typeid({tag}), "{kernel.name}", "{",".join(labels)}"'
            f"{values}); }}"
        )


@dataclass(frozen=True)
class DevicePass:
    keeps_functions: bool = False  # for the kernels of other sources

    def __call__(self, unit: Unit) -> None:
        kernels = list(_kernels(unit))
        _rewrite_launches(unit)
        _remove_qualifiers(unit)
        for kernel in kernels:
            if kernel.body:
                unit.replace(kernel.mark, kernel.mark + 1, "__attribute__((used))")
        for start, name in _function_definitions(unit, 0, len(unit.tokens) - 1):
            is_main = unit.tokens[name] == "main" and unit.tokens[name - 1] != "::"
            if is_main:
                # As in `main`, the symbols of its local types then have no parameters.
                unit.insert(
                    start, 'extern "C" inline' if unit.tokens[start - 1] != '"C"' else "inline"
                )
                unit.replace(name, name + 1, DEVICE_MAIN)
            elif not self.keeps_functions and not {
                "inline",
                "__inline__",
                "__inline",
                "__global__",
            } & {*unit.tokens[start:name]}:
                # Without optimisation, g++ drops an unused function only if it is inline.
                unit.insert(start, "inline")


def _kernels(unit: Unit) -> Iterator[_Kernel]:
    tokens = unit.tokens
    for mark in unit.find("__global__"):
        name, opening = declarator(unit, mark)
        closing = unit.closing(opening) if opening else None
        if name is None or opening is None or closing is None:
            unit.refuse(mark, "__global__ must be in the declaration of a function")
            continue
        start = mark
        while tokens[start - 1] not in (";", "{", "}", ""):
            start -= 1
        if "__aicpu__" in tokens[start:name]:
            unit.refuse(mark, "the simulator does not support AI CPU kernels (__aicpu__)")
        after = unit.outermost(closing + 1, len(tokens))
        end = next(index for index in after if tokens[index] in ("{", ";", ""))
        last = unit.closing(end) if tokens[end] == "{" else None
        body = (end, last + 1) if last else None
        yield _Kernel(
            mark, tokens[name], (opening + 1, closing), body, _task_type(unit, start, name)
        )


def declarator(unit: Unit, start: int) -> tuple[int | None, int | None]:
    """The name and the parameters' parenthesis of the function whose declaration goes on here."""
    name = None
    for index in unit.outermost(start, len(unit.tokens)):
        token = unit.tokens[index]
        if token in (";", "{", "}", "=", ""):
            break
        if token == "(" and unit.tokens[index - 1] not in _TAKE_PARENTHESES:
            return name, index
        if token == "operator":
            opening = unit.tokens.index("(", index + 2)
            return index, opening
        name = index if is_name(token) else name
    return None, None


def _task_type(unit: Unit, start: int, stop: int) -> str | None:
    for index in range(start, stop):
        text = unit.tokens[index]
        if text == "__mix__":
            text = "".join(unit.tokens[index : (unit.closing(index + 1) or index) + 1])
            if text not in TASK_TYPE_OF_QUALIFIER:
                known = "(1, 2), (1, 1), (1, 0) or (0, 1)"
                unit.refuse(index, f"__mix__ takes {known}, written as numbers, and not {text[7:]}")
        if text in TASK_TYPE_OF_QUALIFIER:
            return TASK_TYPE_OF_QUALIFIER[text]
    return None


def _remove_qualifiers(unit: Unit) -> None:
    for index, token in enumerate(unit.tokens):
        if token in ("__global__", "__vector__", "__cube__", _WORKSPACE):
            unit.replace(index, index + 1, "")
        elif token == "__mix__":
            unit.replace(index, (unit.closing(index + 1) or index) + 1, "")


def _parameter_name(unit: Unit, span: Span, number: int) -> str:
    """It gives the parameter one if that has none."""
    tokens = unit.tokens
    places: list[int] = []
    end = span[1]
    for index in unit.outermost(*span):
        if tokens[index] in ("=", "[") or (places and tokens[index] == "__attribute__"):
            if places or tokens[index + 1] != "[":
                end = index
                break
        else:
            places.append(index)
    last = places[-1] if places else span[0]
    has_type = any(is_name(tokens[at]) and tokens[at] not in _NOT_A_TYPE for at in places[:-1])
    is_type = _ENDS_A_TYPE.fullmatch(tokens[last]) or tokens[last - 1] == "::"
    if has_type and is_name(tokens[last]) and not is_type:
        return tokens[last]
    name = f"comm_ops_argument_{number}"
    unit.insert(end, name)
    return name


def _rewrite_launches(unit: Unit) -> None:
    for opening in unit.find("<<<"):
        if unit.tokens[opening - 1] == "operator":
            continue
        start, closing = _start_of_callee(unit, opening), _end_of_configuration(unit, opening)
        last = unit.closing(closing + 3) if closing else None
        if start is None or closing is None or last is None:
            unit.refuse(
                opening, "a launch is written kernel<<<blocks, nullptr, stream>>>(arguments)"
            )
            continue
        callee = unit.spelled(start, opening)
        unit.replace(start, opening + 1, "(::comm_ops::direct::Configuration(")
        unit.replace(closing, closing + 3, f"), {callee}")
        unit.replace(last, last + 1, "))")


def _end_of_configuration(unit: Unit, opening: int) -> int | None:
    """Its `>>>`. An earlier one may end a template's list, so the last counts."""
    found, index = None, opening + 1
    while (token := unit.tokens[index]) not in (";", "<<<", ")", "]", "}", ""):
        if unit.tokens[index : index + 4] == [">", ">", ">", "("]:
            found = index
        index = (unit.closing(index) or index if token in ("(", "[", "{") else index) + 1
    return found


def _start_of_callee(unit: Unit, stop: int) -> int | None:
    """Of an expression such as `::ns::Kernel<T>`, `table[i]` or `(*pointer)`."""
    tokens, start = unit.tokens, stop

    def ends_an_operand(index: int) -> bool:
        token = tokens[index]
        return token in (">", "]") or (is_name(token) and token not in _BEFORE_AN_EXPRESSION)

    while True:
        if tokens[start - 1] in (">", ")", "]"):
            opening = unit.opening(start - 1)
            if opening is None:
                return None
            start = opening
            if tokens[start] == "(" and not ends_an_operand(start - 1):
                return start
            continue
        if not is_name(tokens[start - 1]):
            return None
        start -= 2 if tokens[start - 2] == "template" else 1
        if tokens[start - 1] not in ("::", ".", "->"):
            return start
        start -= 1
        if tokens[start] == "::" and not ends_an_operand(start - 1):
            return start


def _function_definitions(unit: Unit, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Outside classes and templates: where a specifier may go, and the function's name."""
    tokens = unit.tokens
    for index in unit.outermost(start, stop):
        if tokens[index] == ";":
            start = index + 1
        if tokens[index] != "{" or (closing := unit.closing(index)) is None:
            continue
        head = tokens[start:index]
        if "namespace" in head or (len(head) == 2 and head[0] == "extern"):
            yield from _function_definitions(unit, index + 1, closing)
        elif head and tokens[first := _after_prefixes(unit, start)] not in ("template", "catch"):
            name, _ = declarator(unit, first)
            # A brace after a member's name starts its initial value.
            is_value = tokens[index - 1] != ")" and tokens[closing + 1] in (";", ",", "{")
            if name is None or is_value:
                continue
            yield first, name
        start = closing + 1


def _after_prefixes(unit: Unit, index: int) -> int:
    tokens = unit.tokens
    while True:
        if tokens[index] == "extern" and tokens[index + 1].startswith('"'):
            index += 2
        elif tokens[index : index + 3] == ["template", "<", ">"]:
            index += 3
        elif tokens[index] == "[":
            index = (unit.closing(index) or index) + 1
        else:
            return index
