"""The values in the cells of a case table. Each parser raises ValueError or UsageError."""

import ast
import math
import re
import warnings
from typing import Any

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.shapes import Shape, parse_shape

_MAX_LITERAL_LENGTH = 4096
_WORDS = {"none": None, "true": True, "false": False, "inf": math.inf, "nan": math.nan}
_YES = ("", "true", "1", "1.0", "yes", "y", "是")
_NO = ("false", "0", "0.0", "no", "n", "否")


def operator_key(name: str) -> str:
    """The same for all_gather_add, AllGatherAdd and aclnnAllGatherAdd."""
    return re.sub(r"[\s_-]", "", name).casefold().removeprefix("aclnn")


def names_operator(name: str, operator: Operator) -> bool:
    names = (operator.name, operator.op_type, operator.based_on or operator.name)
    return operator_key(name) in map(operator_key, names)


def shape_cell(text: str, operator: Operator) -> Shape:
    if not text:
        raise ValueError("it is empty; give a shape such as 240x256")
    grouped_length = operator.shape_rule.min_axes <= 1 and re.fullmatch(r"\d{1,3}(,\d{3})+", text)
    if grouped_length or ("," in text and re.search(r"[xX×✕*]|,0\d\d", text)):
        raise ValueError(
            f"the comma in {text!r} could separate thousands or axes; "
            "write lengths without it, and join them with x"
        )
    return parse_shape(re.sub(r"^([0-9]+)\.00?$", r"\1", text))  # pandas writes 8 as 8.0


def dtype_cell(text: str, operator: Operator) -> str:
    dtype = canonical_dtype(text) if text else "an empty cell"
    if dtype not in operator.dtypes:
        raise ValueError(f"{operator.name} takes {' or '.join(operator.dtypes)}, not {dtype}")
    return dtype


def attributes_cell(text: str) -> dict[str, Any]:
    values = literal_cell(text or "{}")
    if not isinstance(values, dict):
        raise ValueError(f"{text!r} must give values by name, as {{'epsilon': 1e-5}}")
    return values


def names_cell(text: str) -> list[str]:
    return sorted(set(re.findall(r"[^\s,;]+", text.casefold())))


def rank_counts_cell(text: str) -> list[int]:
    """`2`, or several as `2, 4, 8`."""
    parts = re.split(r"[\s,;/、]+", text.strip("()[] ,"))
    number = r"[0-9]+(\.[0-9]*)?([eE]\+?[0-9]+)?"
    counts = [float(part) if re.fullmatch(number, part) else 0.0 for part in parts]
    if not all(count.is_integer() and 1 <= count <= MAX_RANKS for count in counts):
        raise ValueError(f"{text!r} is not a rank count; give a whole number, 1 to {MAX_RANKS}")
    return [int(count) for count in counts]


def switch_cell(text: str) -> bool:
    """An empty cell is on."""
    if text.casefold() not in _YES + _NO:
        raise ValueError(f"{text!r} must be True or False")
    return text.casefold() in _YES


def literal_cell(text: str) -> Any:
    """Numbers, strings, tuples and dicts in Python's spelling. A bare word is a string."""
    if not text:
        return None
    if len(text) > _MAX_LITERAL_LENGTH:
        raise ValueError(f"it is longer than {_MAX_LITERAL_LENGTH} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _literal(ast.parse(" ".join(text.splitlines()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(
            f"{text!r:.80} is not a plain value; use only numbers, strings, None, tuples and "
            "dicts (a cell is never run as code)"
        ) from None


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=None | bool() | float() | str() as value):
            return value
        case ast.Constant(value=int(value)) if value < 2**63:
            return value
        case ast.Name(id=word):
            return _WORDS.get(word.casefold(), word)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_literal, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(key)): _literal(v) for key, v in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            number = _literal(operand)
            if isinstance(number, int | float):
                return -number if isinstance(sign, ast.USub) else number
    raise ValueError
