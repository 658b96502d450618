"""Reads the declarations of templates."""

from collections.abc import Sequence
from dataclasses import dataclass

from comm_ops.build.dialect.unit import Span, Unit, is_name

CLASS_KEYS = ("struct", "class", "union")
_TYPE_KEYS = ("class", "typename")
_TAKE_PARENTHESES = ("__attribute__", "alignas", "decltype", "__declspec", "explicit", "__mix__")
_TYPE_WORDS = ("int", "long", "short", "char", "bool", "unsigned", "signed", "auto", "const")


@dataclass(frozen=True)
class Template:
    """Of a class or a function. It may be a specialisation."""

    head: Span  # from `template` to `>`
    name: str
    name_end: int
    arguments: Span | None  # from `<` to `>`, after the name
    parameters: Sequence[Span] | None  # a function's

    @property
    def is_explicit(self) -> bool:
        return self.head[1] - self.head[0] == 3


@dataclass(frozen=True)
class Parameter:
    """Of a template."""

    kind: Span
    name: str
    default: Span | None
    is_type: bool
    is_simple: bool  # neither a pack nor a template


def template_at(unit: Unit, keyword: int) -> Template | None:
    """What the `template` there declares."""
    end = unit.closing(keyword + 1) if unit.tokens[keyword + 1] == "<" else None
    return None if end is None else _declared(unit, (keyword, end + 1))


def _declared(unit: Unit, head: Span) -> Template | None:
    tokens = unit.tokens
    is_class = tokens[head[1]] in CLASS_KEYS
    name = None
    for index in unit.outermost(head[1], len(tokens)):
        token = tokens[index]
        if token == "operator":
            return _named(unit, head, (index, _end_of_operator(unit, index)))
        if token == "(" and tokens[index - 1] not in _TAKE_PARENTHESES:
            return _named(unit, head, (name, name + 1)) if name else None
        if token in ("{", "}", ":", ";", "=", "final"):
            return _named(unit, head, (name, name + 1)) if name and is_class else None
        if is_name(token) and token not in _TAKE_PARENTHESES:
            name = index
    return None


def _end_of_operator(unit: Unit, keyword: int) -> int:
    end = keyword + (3 if unit.tokens[keyword + 1] in ("(", "[") else 2)
    while unit.tokens[end] not in ("<", "(", ""):
        end += 1
    return end


def _named(unit: Unit, head: Span, name: Span) -> Template | None:
    after, arguments, parameters = name[1], None, None
    if unit.tokens[after] == "<":
        if (end := unit.closing(after)) is None:
            return None
        arguments, after = (after, end + 1), end + 1
    if unit.tokens[after] == "(" and (end := unit.closing(after)):
        parameters = [] if unit.tokens[after + 1 : end] == ["void"] else unit.split(after + 1, end)
    return Template(head, "".join(unit.tokens[slice(*name)]), name[1], arguments, parameters)


def split_default(unit: Unit, span: Span) -> tuple[Span, Span | None]:
    equals = next((index for index in unit.outermost(*span) if unit.tokens[index] == "="), None)
    return (span, None) if equals is None else ((span[0], equals), (equals + 1, span[1]))


def without_name(unit: Unit, span: Span) -> Span:
    """The type in a parameter's declaration."""
    start, stop = split_default(unit, span)[0]
    *before, last = unit.tokens[start:stop] or [""]
    has_type = any(token not in ("const", "volatile") for token in before)
    has_name = has_type and is_name(last) and last not in _TYPE_WORDS and before[-1] != "::"
    return start, stop - has_name


def template_parameters(unit: Unit, template: Template) -> list[Parameter]:
    parameters = []
    for span in unit.split(template.head[0] + 2, template.head[1] - 1):
        declaration, default = split_default(unit, span)
        kind = without_name(unit, span)
        words = unit.tokens[slice(*kind)]
        if not words:
            return []
        name = unit.tokens[kind[1]] if kind != declaration else ""
        is_simple = words[0] != "template" and words[-1] != "..."
        parameters.append(Parameter(kind, name, default, words[-1] in _TYPE_KEYS, is_simple))
    return parameters


def written_arguments(unit: Unit, member: Template) -> list[str]:
    start, stop = member.arguments or (0, 0)
    return [unit.spelled(*span) for span in unit.split(start + 1, stop - 1)]
