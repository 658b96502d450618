"""Explicit specialisations inside a class, which g++ refuses.

A function becomes an overload that a constraint limits to its own arguments. g++ prefers that to
the primary template, which stays as it is:

    template <int N = 1> void f();
    template <> void f<2>() {}      ->  template <int A = 1> requires (A == 2) void f() {}

A class becomes a partial specialisation, by one more parameter. Constraints would not do here: g++
loses the enclosing class in the second of two that differ only by them.

    template <int N> struct S;      ->  template <int N, class Spare = void> struct S;
    template <> struct S<2> {};     ->  template <class Spare> struct S<2, Spare> {};
"""

from collections.abc import Sequence

from comm_ops.build.dialect.templates import (
    Parameter,
    Template,
    split_default,
    template_at,
    template_parameters,
    without_name,
    written_arguments,
)
from comm_ops.build.dialect.unit import Span, Unit


def rewrite_specializations(unit: Unit) -> None:
    for body in _classes_with_specializations(unit):
        keywords = (index for index in unit.outermost(*body) if unit.tokens[index] == "template")
        members = [each for index in keywords if (each := template_at(unit, index))]
        for name in dict.fromkeys(each.name for each in members if each.is_explicit):
            namesakes = [each for each in members if each.name == name]
            if namesakes[0].parameters is None:
                _rewrite_classes(unit, namesakes)
                continue
            for member in namesakes:
                if member.is_explicit:
                    _rewrite_function(unit, member, namesakes)


def _classes_with_specializations(unit: Unit) -> list[Span]:
    tokens, unclosed, bodies = unit.tokens, [], {}
    for index, token in enumerate(tokens):
        if token == "{":
            unclosed.append(index)
        elif token == "}" and unclosed:
            unclosed.pop()
        elif token == "template" and unclosed and tokens[index + 1 : index + 3] == ["<", ">"]:
            bodies[unclosed[-1]] = unit.closing(unclosed[-1])
    return [(start + 1, end) for start, end in bodies.items() if end and _opens_class(unit, start)]


def _opens_class(unit: Unit, brace: int) -> bool:
    """Only a namespace and `extern "C++"` can hold a template otherwise."""
    start = brace
    while unit.tokens[start - 1] not in ("", ";", "{", "}"):
        start -= 1
    return "namespace" not in unit.tokens[start:brace] and unit.tokens[brace - 2] != "extern"


def _rewrite_classes(unit: Unit, namesakes: Sequence[Template]) -> None:
    primary = namesakes[0]
    spare = f"comm_ops_spare_{primary.head[0]}"
    for member in namesakes:
        comma = "" if member.is_explicit else ", "
        default = " = void" if member is primary else ""
        unit.insert(member.head[1] - 1, f"{comma}class {spare}{default}")
        if member.arguments:
            arguments = _arguments(unit, member, primary)
            if not arguments:
                _refuse(unit, member)
            unit.replace(*member.arguments, f"<{', '.join([*arguments, spare])}>")


def _rewrite_function(unit: Unit, member: Template, namesakes: Sequence[Template]) -> None:
    primaries = [each for each in namesakes if each.head < member.head and not each.is_explicit]
    fitting = [(each, found) for each in primaries if (found := _arguments(unit, member, each))]
    if len(fitting) > 1:
        fitting = [each for each in fitting if _has_signature(unit, member, *each)]
    if len(fitting) != 1:
        _refuse(unit, member)
        return
    primary, arguments = fitting[0]
    parameters = template_parameters(unit, primary)
    # The primary's own names might hide others that the body uses.
    names = [f"comm_ops_argument_{i}" for i in range(len(parameters))]
    renamed = {each.name: name for each, name in zip(parameters, names, strict=True) if each.name}
    declared, tests = [], []
    for parameter, name, argument in zip(parameters, names, arguments, strict=True):
        text = f"{unit.spelled(*parameter.kind, renamed)} {name}"
        if _is_named_in(unit, parameter, primary.parameters):
            text += f" = {argument}"  # the specialised parameters leave nothing to deduce it from
        elif parameter.default:
            text += f" = {unit.spelled(*parameter.default, renamed)}"
        declared.append(text)
        is_type = parameter.is_type
        tests.append(f"__is_same({name}, {argument})" if is_type else f"{name} == ({argument})")

    head = f"template <{', '.join(declared)}> requires ({' && '.join(tests)})"
    unit.replace(*member.head, head)
    if _is_static(unit, primary) and not _is_static(unit, member):
        unit.insert(member.head[1], "static")
    if member.arguments:
        unit.replace(*member.arguments, "")
    _copy_default_arguments(unit, member, primary, renamed)
    if "-fconcepts" not in unit.flags:
        unit.flags.append("-fconcepts")


def _refuse(unit: Unit, member: Template) -> None:
    unit.refuse(
        member.head[0],
        f"the simulator does not support this specialisation of {member.name} inside its class. "
        "Write all its template arguments, or use an overload or `if constexpr`",
    )


def _is_static(unit: Unit, member: Template) -> bool:
    return "static" in unit.tokens[member.head[1] : member.name_end]


def _copy_default_arguments(
    unit: Unit, member: Template, primary: Template, renamed: dict[str, str]
) -> None:
    """A specialisation shares the primary's, but an overload needs its own."""
    for (_, end), given in zip(member.parameters or (), primary.parameters or (), strict=True):
        if default := split_default(unit, given)[1]:
            unit.insert(end, f"= {unit.spelled(*default, renamed)}")


def _is_named_in(unit: Unit, parameter: Parameter, spans: Sequence[Span] | None) -> bool:
    types = (without_name(unit, span) for span in spans or ())
    return any(parameter.name in unit.tokens[start:stop] for start, stop in types)


def _arguments(unit: Unit, member: Template, primary: Template) -> list[str]:
    """All template arguments of a specialisation, or none if it cannot be one of `primary`."""
    if len(member.parameters or ()) != len(primary.parameters or ()):
        return []
    parameters = template_parameters(unit, primary)
    if not all(each.is_simple for each in parameters):
        return []
    deduced: dict[str, str] = {}
    for pattern, actual in zip(primary.parameters or (), member.parameters or (), strict=True):
        names = {each.name for each in parameters}
        deduced |= _deduced(unit, names, without_name(unit, pattern), without_name(unit, actual))
    arguments = written_arguments(unit, member)
    for parameter in parameters[len(arguments) :]:
        if parameter.name in deduced:
            arguments.append(deduced[parameter.name])
        elif parameter.default and not _is_named_in(unit, parameter, primary.parameters):
            pairs = zip(parameters, arguments, strict=False)
            known = {each.name: text if each.is_type else f"({text})" for each, text in pairs}
            arguments.append(unit.spelled(*parameter.default, known))
    return arguments if len(arguments) == len(parameters) else []


def _deduced(unit: Unit, names: set[str], pattern: Span, actual: Span) -> dict[str, str]:
    """What stands in `actual` where `pattern` has the names, if they are spelt alike otherwise."""
    tokens, found, position = unit.tokens, {}, actual[0]
    for index in range(*pattern):
        if tokens[index] in names:
            following = tokens[index + 1] if index + 1 < pattern[1] else None
            ends = (i for i in unit.outermost(position, actual[1]) if tokens[i] == following)
            end = next(ends, actual[1])
            found[tokens[index]], position = unit.spelled(position, end), end
        elif position < actual[1] and tokens[index] == tokens[position]:
            position += 1
        else:
            return {}
    return found if position == actual[1] else {}


def _has_signature(unit: Unit, member: Template, primary: Template, arguments: list[str]) -> bool:
    """Tells overloaded templates apart, by the spelling of their parameters and qualifiers."""
    names = [each.name for each in template_parameters(unit, primary)]

    def signature(of: Template, known: dict[str, str]) -> list[str]:
        types = [unit.spelled(*without_name(unit, span), known) for span in of.parameters or ()]
        end = unit.closing(of.arguments[1] if of.arguments else of.name_end) or 0
        return [*("".join(each.split()) for each in types), str(unit.tokens[end + 1] == "const")]

    return signature(member, {}) == signature(primary, dict(zip(names, arguments, strict=True)))
