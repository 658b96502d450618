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

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from comm_ops.build.dialect.unit import Span, Unit, is_name

_CLASS_KEYS = ("struct", "class", "union")
_TYPE_KEYS = ("class", "typename")
_TAKE_PARENTHESES = ("__attribute__", "alignas", "decltype", "__declspec", "explicit", "__mix__")
_TYPE_WORDS = ("int", "long", "short", "char", "bool", "unsigned", "signed", "auto", "const")


@dataclass(frozen=True)
class _Member:
    """A member template, or a specialisation of one."""

    head: Span  # from `template` to `>`
    name: str
    name_end: int
    arguments: Span | None  # from `<` to `>`, after the name
    parameters: Sequence[Span] | None  # a function's

    @property
    def is_explicit(self) -> bool:
        return self.head[1] - self.head[0] == 3


@dataclass(frozen=True)
class _Parameter:
    """Of a template."""

    kind: Span
    name: str
    default: Span | None
    is_type: bool


def rewrite_specializations(unit: Unit) -> None:
    for body in _classes_with_specializations(unit):
        members = list(_member_templates(unit, body))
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


def _member_templates(unit: Unit, body: Span) -> Iterator[_Member]:
    for index in unit.outermost(*body):
        if unit.tokens[index : index + 2] == ["template", "<"]:
            end = unit.closing(index + 1)
            if end is not None and (member := _member(unit, (index, end + 1), body[1])):
                yield member


def _member(unit: Unit, head: Span, stop: int) -> _Member | None:
    tokens = unit.tokens
    is_class = tokens[head[1]] in _CLASS_KEYS
    name = None
    for index in unit.outermost(head[1], stop):
        token = tokens[index]
        if token == "operator":
            return _named(unit, head, (index, _end_of_operator(unit, index)))
        if token == "(" and tokens[index - 1] not in _TAKE_PARENTHESES:
            return _named(unit, head, (name, name + 1)) if name else None
        if token in ("{", ":", ";", "=", "final"):
            return _named(unit, head, (name, name + 1)) if name and is_class else None
        if is_name(token) and token not in _TAKE_PARENTHESES:
            name = index
    return None


def _end_of_operator(unit: Unit, keyword: int) -> int:
    end = keyword + (3 if unit.tokens[keyword + 1] in ("(", "[") else 2)
    while unit.tokens[end] not in ("<", "(", ""):
        end += 1
    return end


def _named(unit: Unit, head: Span, name: Span) -> _Member | None:
    after, arguments, parameters = name[1], None, None
    if unit.tokens[after] == "<":
        if (end := unit.closing(after)) is None:
            return None
        arguments, after = (after, end + 1), end + 1
    if unit.tokens[after] == "(" and (end := unit.closing(after)):
        parameters = [] if unit.tokens[after + 1 : end] == ["void"] else unit.split(after + 1, end)
    return _Member(head, "".join(unit.tokens[slice(*name)]), name[1], arguments, parameters)


def _rewrite_classes(unit: Unit, namesakes: Sequence[_Member]) -> None:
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


def _rewrite_function(unit: Unit, member: _Member, namesakes: Sequence[_Member]) -> None:
    primaries = [each for each in namesakes if each.head < member.head and not each.is_explicit]
    fitting = [(each, found) for each in primaries if (found := _arguments(unit, member, each))]
    if len(fitting) > 1:
        fitting = [each for each in fitting if _has_signature(unit, member, *each)]
    if len(fitting) != 1:
        _refuse(unit, member)
        return
    primary, arguments = fitting[0]
    parameters = _template_parameters(unit, primary)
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


def _refuse(unit: Unit, member: _Member) -> None:
    unit.refuse(
        member.head[0],
        f"the simulator does not support this specialisation of {member.name} inside its class. "
        "Write all its template arguments, or use an overload or `if constexpr`",
    )


def _is_static(unit: Unit, member: _Member) -> bool:
    return "static" in unit.tokens[member.head[1] : member.name_end]


def _copy_default_arguments(
    unit: Unit, member: _Member, primary: _Member, renamed: dict[str, str]
) -> None:
    """A specialisation shares the primary's, but an overload needs its own."""
    for (_, end), given in zip(member.parameters or (), primary.parameters or (), strict=True):
        if default := _split_default(unit, given)[1]:
            unit.insert(end, f"= {unit.spelled(*default, renamed)}")


def _split_default(unit: Unit, span: Span) -> tuple[Span, Span | None]:
    equals = next((index for index in unit.outermost(*span) if unit.tokens[index] == "="), None)
    return (span, None) if equals is None else ((span[0], equals), (equals + 1, span[1]))


def _without_name(unit: Unit, span: Span) -> Span:
    """The type in a parameter's declaration."""
    start, stop = _split_default(unit, span)[0]
    *before, last = unit.tokens[start:stop] or [""]
    has_type = any(token not in ("const", "volatile") for token in before)
    has_name = has_type and is_name(last) and last not in _TYPE_WORDS and before[-1] != "::"
    return start, stop - has_name


def _template_parameters(unit: Unit, primary: _Member) -> list[_Parameter]:
    """Empty if one is a pack or a template, which a constraint cannot simply compare."""
    parameters = []
    for span in unit.split(primary.head[0] + 2, primary.head[1] - 1):
        declaration, default = _split_default(unit, span)
        kind = _without_name(unit, span)
        words = unit.tokens[slice(*kind)]
        if not words or words[0] == "template" or words[-1] == "...":
            return []
        name = unit.tokens[kind[1]] if kind != declaration else ""
        parameters.append(_Parameter(kind, name, default, words[-1] in _TYPE_KEYS))
    return parameters


def _is_named_in(unit: Unit, parameter: _Parameter, spans: Sequence[Span] | None) -> bool:
    types = (_without_name(unit, span) for span in spans or ())
    return any(parameter.name in unit.tokens[start:stop] for start, stop in types)


def _written_arguments(unit: Unit, member: _Member) -> list[str]:
    start, stop = member.arguments or (0, 0)
    return [unit.spelled(*span) for span in unit.split(start + 1, stop - 1)]


def _arguments(unit: Unit, member: _Member, primary: _Member) -> list[str]:
    """All template arguments of a specialisation, or none if it cannot be one of `primary`."""
    if len(member.parameters or ()) != len(primary.parameters or ()):
        return []
    parameters = _template_parameters(unit, primary)
    deduced: dict[str, str] = {}
    for pattern, actual in zip(primary.parameters or (), member.parameters or (), strict=True):
        names = {each.name for each in parameters}
        deduced |= _deduced(unit, names, _without_name(unit, pattern), _without_name(unit, actual))
    arguments = _written_arguments(unit, member)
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


def _has_signature(unit: Unit, member: _Member, primary: _Member, arguments: list[str]) -> bool:
    """Tells overloaded templates apart, by the spelling of their parameters and qualifiers."""
    names = [each.name for each in _template_parameters(unit, primary)]

    def signature(of: _Member, known: dict[str, str]) -> list[str]:
        types = [unit.spelled(*_without_name(unit, span), known) for span in of.parameters or ()]
        end = unit.closing(of.arguments[1] if of.arguments else of.name_end) or 0
        return [*("".join(each.split()) for each in types), str(unit.tokens[end + 1] == "const")]

    return signature(member, {}) == signature(primary, dict(zip(names, arguments, strict=True)))
