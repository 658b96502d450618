"""A declaration's tensors and limits as the C++ table that native/cpu/checks.h interprets."""

import json
from collections.abc import Iterable

from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input, Output, Tensor
from comm_ops.declaration.shapes import RANKS, Dim, parse_dim
from comm_ops.errors import UsageError


def symbols_of(operator: Operator) -> list[str]:
    """The sizes that the tensors' shapes use, the rank count first."""
    dims = [dim for tensor in operator.tensors for dim in tensor.rule.dims]
    return list(dict.fromkeys([RANKS, *(symbol for dim in dims for symbol in dim.symbols)]))


def rules_table(operator: Operator) -> str:
    """The initialiser of a `Rules`."""
    symbols, dtypes = symbols_of(operator), _dtypes(operator)
    required = [tensor for tensor in operator.tensors if not tensor.optional]
    typed_by_call = next((tensor for tensor in required if not tensor.dtype), required[0])
    tensors = [_tensor_rule(operator, tensor, dtypes, symbols) for tensor in operator.tensors]
    fields = [
        braced(map(c_string, symbols)),
        braced(DTYPES[dtype].acl_name for dtype in dtypes),
        str(operator.tensors.index(typed_by_call)),
        braced(map(str, _rank_counts(operator))),
        "{" + ",\n     ".join(tensors) + "}",
        braced(_size_limits(operator, symbols)),
    ]
    return "{\n    " + ",\n    ".join(fields) + "}"


def braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def c_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _dtypes(operator: Operator) -> list[str]:
    dtypes = list(operator.dtypes)
    for limits in operator.limits_on("cpu"):
        if limits.unsupported:
            raise UsageError(f"{operator.name} does not run on cpu: {limits.unsupported}")
        dtypes = [dtype for dtype in dtypes if limits.dtypes is None or dtype in limits.dtypes]
    if not dtypes:
        raise UsageError(f"the limits of {operator.name} leave no dtype for cpu")
    return dtypes


def _rank_counts(operator: Operator) -> list[int]:
    """Empty if any count will do."""
    allowed = [limits.ranks for limits in operator.limits_on("cpu") if limits.ranks is not None]
    if not allowed or not operator.communicates:
        return []
    return [count for count in range(1, MAX_RANKS + 1) if all(count in each for each in allowed)]


def _tensor_rule(operator: Operator, tensor: Tensor, dtypes: list[str], symbols: list[str]) -> str:
    limits, rule = operator.limits_on("cpu"), tensor.rule
    takes_views = not any(each.contiguous for each in limits)
    flags = {
        "kOutput": isinstance(tensor, Output),
        "kOptional": tensor.optional,
        "kTransposable": isinstance(tensor, Input) and tensor.transposable and takes_views,
        "kOrFloat32": isinstance(tensor, Input) and tensor.or_float32,
        "kFolded": rule.folded,
        "kUnsupported": any(tensor.name in each.absent for each in limits),
    }
    return braced(
        [
            c_string(tensor.name),
            c_string(tensor.shape),
            braced(_size_rule(dim, symbols) for dim in rule.dims),
            str(rule.min_axes),
            str(rule.max_axes),
            " | ".join(flag for flag, is_set in flags.items() if is_set) or "0",
            braced(DTYPES[operator.dtype_of(tensor, dtype, "cpu")].acl_name for dtype in dtypes),
        ]
    )


def _size_rule(dim: Dim, symbols: list[str]) -> str:
    def factor(text: str) -> str:
        return f"Factor{{-1, {text}}}" if text.isdigit() else f"Factor{{{symbols.index(text)}}}"

    return braced([c_string(dim.text), *(braced(map(factor, f)) for f in (dim.times, dim.over))])


def _size_limits(operator: Operator, symbols: list[str]) -> list[str]:
    rows: list[tuple[str, int, int | None, int]] = []
    for limits in operator.limits_on("cpu"):
        rows += [(size, least, most, 1) for size, (least, most) in limits.sizes.items()]
        rows += [(size, 0, None, multiple) for size, multiple in limits.multiples.items()]
    return [
        f"{{{_size_rule(parse_dim(size), symbols)}, {least}, "
        f"{'INT64_MAX' if most is None else most}, {multiple}}}"
        for size, least, most, multiple in rows
    ]
