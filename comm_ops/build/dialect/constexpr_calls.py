"""A constexpr function that calls one that is not constexpr, with a parameter that is a reference.

CANN's compiler objects only when such a function must give a constant. g++ does so at once, unless
the function is a template, or the call stands in one branch of an `if`. So a constructor becomes a
template, and any other function's body goes into an `if` that is always taken.
"""

from collections.abc import Iterator

from comm_ops.build.dialect.unit import Unit, is_name

# g++ must not know the value before it evaluates the function.
_ALWAYS = "bool comm_ops_always = true; comm_ops_always"


def allow_calls_in_constexpr(unit: Unit) -> None:
    tokens = unit.tokens
    for start, stop, class_name in _declarations(unit, 0, len(tokens) - 1, None):
        head = list(unit.outermost(start, stop))
        opening = next((i for i in head if tokens[i] == "(" and _opens_parameters(unit, i)), None)
        if opening is None or tokens[stop - 1] != "}" or "constexpr" not in tokens[start:opening]:
            continue
        closing, body = unit.closing(opening), unit.opening(stop - 1)
        if closing is None or body is None or "&" not in tokens[opening:closing]:
            continue
        if "=" in (tokens[i] for i in head if i < opening and tokens[i - 1] != "operator"):
            continue
        if "/comm_ops/native/" in unit.place(opening)[0]:
            continue
        if tokens[opening - 1] != class_name:
            if "(" in tokens[body:stop] and "comm_ops_always" not in tokens[body:stop]:
                unit.insert(body + 1, f"if ({_ALWAYS}) {{")
                unit.insert(stop - 1, "} else { __builtin_unreachable(); }")
        elif class_name not in tokens[opening:closing]:  # a copy constructor is no template
            unit.insert(start, "template <class = void>")


def _opens_parameters(unit: Unit, index: int) -> bool:
    before = unit.tokens[index - 1]
    return before not in ("__attribute__", "decltype", "alignas", "operator")


def _declarations(
    unit: Unit, start: int, stop: int, class_name: str | None
) -> Iterator[tuple[int, int, str | None]]:
    """Those outside all templates and functions, each with the class that it stands in."""
    tokens = unit.tokens
    index = start
    while index < stop:
        token = tokens[index]
        end = (unit.closing(index) or index) + 1 if token in ("(", "[", "{") else index + 1
        if token == ":" and tokens[index - 1] in ("public", "protected", "private"):
            start = end
        # A member's initializer in braces is followed by another, or by the body.
        elif token == ";" or (token == "{" and tokens[end] not in (",", "{")):
            head = tokens[start:index]
            is_template = head[:1] == ["template"] and head[2:3] != [">"]
            if token == "{" and not is_template:
                if "namespace" in head or (head[:1] == ["extern"] and len(head) == 2):
                    yield from _declarations(unit, index + 1, end - 1, None)
                elif len(head) > 1 and head[0] in ("class", "struct") and is_name(head[1]):
                    yield from _declarations(unit, index + 1, end - 1, head[1])
                else:
                    yield start, end, class_name
            start = end
        index = end
