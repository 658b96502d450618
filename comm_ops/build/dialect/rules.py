"""The rewrite that every source in CANN's dialect needs."""

import re

from comm_ops.build.dialect.constexpr_calls import allow_calls_in_constexpr
from comm_ops.build.dialect.constructors import initialize_members
from comm_ops.build.dialect.deduction import widen_deduced_values
from comm_ops.build.dialect.lookup import declare_called_templates
from comm_ops.build.dialect.specializations import rewrite_specializations
from comm_ops.build.dialect.unit import Unit, is_name

_PLACES = ("host", "aicore", "aicpu")
_GAP = r"\s*(?:#.*\n\s*)*"
# Each starts with plain text, so that a search through a large kernel is quick.
_SIGNS = [
    re.compile(pattern.replace(" ", _GAP))
    for pattern in (
        rf"\[ (?:{'|'.join(_PLACES)})\b",
        r"template < >",
        r"constexpr\b (?:(?:explicit|inline|__\w+__)\b )*\w+ \(",
        r"struct \w+ <[^{;]*<",
        r"class \w+ <[^{;]*<",
    )
]
# After any other name, a bracket is a subscript or an array's size.
_SPECIFIERS = (
    *("inline", "static", "constexpr", "extern", "friend", "explicit", "virtual", "void"),
    *("__inline", "__inline__", "__forceinline__", "__global__", "__vector__", "__cube__"),
)
# A lambda may capture a variable called `host`, and a subscript may be followed by these.
_WORDS_AFTER_AN_EXPRESSION = (
    *("mutable", "noexcept", "and", "or", "xor", "bitand", "bitor", "not_eq"),
    *("and_eq", "or_eq", "xor_eq", "asm", "__asm__"),
)


def rewrite_dialect(unit: Unit) -> None:
    _remove_qualifiers(unit)
    widen_deduced_values(unit)
    initialize_members(unit)
    declare_called_templates(unit)
    allow_calls_in_constexpr(unit)
    rewrite_specializations(unit)


def needs_rewrite(code: str) -> bool:
    """Of preprocessed code. Without a rewrite, g++ compiles a source in one step."""
    if not any(sign.search(code) for sign in _SIGNS):
        return False
    unit = Unit(code)
    rewrite_dialect(unit)
    return unit.is_edited()


def _remove_qualifiers(unit: Unit) -> None:
    """`[aicore]` and `[host, aicore]` say where a function runs. Here all run on the host."""
    tokens = unit.tokens
    for start in unit.find("["):
        end = unit.closing(start)
        if tokens[start + 1] not in _PLACES or end is None:
            continue
        inside = tokens[start + 1 : end]
        is_list = {*inside[::2]} <= {*_PLACES} and {*inside[1::2]} <= {","}
        if is_list and _stands_in_a_declaration(unit, start, end):
            unit.replace(start, end + 1, "")


def _stands_in_a_declaration(unit: Unit, start: int, end: int) -> bool:
    before, after = unit.tokens[start - 1], unit.tokens[end + 1]
    if before in _SPECIFIERS or after == "~":
        return True
    if after == "::":
        return before != "["
    if after == "__attribute__":
        # An array's size may have an attribute too, but then the declaration ends.
        last = unit.closing(end + 2)
        return last is not None and unit.tokens[last + 1] not in (";", ",", "=", ")", "{")
    if after == "{" and before == ")":
        parameters = unit.opening(start - 1)
        return parameters is not None and unit.tokens[parameters - 1] == "]"  # of a lambda
    return is_name(after) and after not in _WORDS_AFTER_AN_EXPRESSION
