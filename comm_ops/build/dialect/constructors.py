"""A constexpr constructor that sets members in its body, as only C++20 allows.

Such members get an empty initializer first: `constexpr A() { n = 1; }` becomes
`constexpr A() : n() { n = 1; }`.
"""

from collections.abc import Iterator
from itertools import takewhile

from comm_ops.build.dialect.unit import Span, Unit, is_name

_SPECIFIERS = ("explicit", "inline", "__inline__", "__forceinline__", "__aicore__", "__host__")
_START_A_TYPE = ("decltype", "typeof", "__typeof", "__typeof__", "alignas")
_NOT_DATA = {"static", "using", "typedef", "friend", "template", "struct", "class", "union", "enum"}


def initialize_members(unit: Unit) -> None:
    tokens = unit.tokens
    for keyword in unit.find("constexpr"):
        name = keyword + 1
        while tokens[name] in (*_SPECIFIERS, "[", "__attribute__"):
            bracket = name + (tokens[name] == "__attribute__")
            name = (unit.closing(bracket) or name) + 1
        is_called = is_name(tokens[name]) and tokens[name + 1] == "("
        if is_called and tokens[name] not in _START_A_TYPE and (end := unit.closing(name + 1)):
            _complete(unit, name, end + 1)


def _complete(unit: Unit, name: int, after_parameters: int) -> None:
    tokens = unit.tokens
    initialized, brace = [], None
    for index in unit.outermost(after_parameters, len(tokens)):
        if tokens[index] in (";", "="):
            return
        if tokens[index] == "{" and tokens[index - 1] in (")", "}", "...", "noexcept"):
            brace = index
            break
        if tokens[index - 1] in (":", ","):
            initialized.append(tokens[index])
    is_delegating = tokens[name] in initialized
    if brace is None or is_delegating or not (body := _class_around(unit, name)):
        return
    left = [each for each in _bare_members(unit, body) if each not in initialized]
    in_body = range(brace, unit.closing(brace) or brace)
    if any(tokens[index] in left and tokens[index + 1] in ("=", "[") for index in in_body):
        added = ", ".join(f"{each}()" for each in left)
        unit.insert(brace, f"{',' if initialized else ':'} {added}")


def _class_around(unit: Unit, index: int) -> Span | None:
    """Its body, unless it is a union."""
    tokens = unit.tokens
    while tokens[index] not in ("{", ""):
        index = (unit.opening(index) or index if tokens[index] == "}" else index) - 1
    start = index
    while tokens[start - 1] not in ("", ";", "{", "}"):
        start -= 1
    end = unit.closing(index)
    is_class = {"struct", "class"} & {*tokens[start:index]} and "union" not in tokens[start:index]
    return (index + 1, end) if end and is_class else None


def _bare_members(unit: Unit, body: Span) -> Iterator[str]:
    """The data members that have no default value."""
    tokens, start = unit.tokens, body[0]
    for end in unit.outermost(*body):
        words = (
            [tokens[index] for index in unit.outermost(start, end)] if tokens[end] == ";" else []
        )
        if words and not {*words} & {"(", "operator", *_NOT_DATA}:
            for span in unit.split(start, end):
                declarator = [tokens[index] for index in unit.outermost(*span)]
                names = list(filter(is_name, takewhile(lambda word: word != ":", declarator)))
                if names and not {"=", "{"} & {*declarator}:
                    yield names[-1]
        is_label = tokens[end] == ":" and tokens[end - 1] in ("public", "protected", "private")
        if tokens[end] == ";" or is_label:
            start = end + 1
        elif tokens[end] == "{" and "(" in tokens[start:end]:  # a function ends with no semicolon
            start = (unit.closing(end) or end) + 1
