"""A declaration's tensors and limits as the C++ table that native/cpu/checks.h interprets."""

import json
import math
from collections.abc import Iterable

from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input, Output, ScalarValue, Tensor
from comm_ops.declaration.rows import Row
from comm_ops.declaration.shapes import RANKS, Dim, parse_dim
from comm_ops.declaration.values import INDEX, sizes_following
from comm_ops.errors import UsageError


def passed_tensors(operator: Operator) -> list[Tensor]:
    """Those with a C parameter. An output that overwrites an input has none."""
    return [each for each in operator.parameters if isinstance(each, Tensor)]


def symbols_of(operator: Operator) -> list[str]:
    """The sizes that the checks use and the kernel gets, the rank count first."""
    dims = [dim for tensor in operator.tensors for dim in tensor.rule.dims]
    forms = (form for tensor in operator.inputs for form in tensor.other_shapes.values())
    dims += [dim for form in forms for dim in form.rule.dims]
    dims += [parse_dim(str(each.count)) for each in operator.tensors if each.count is not None]
    limited = (
        size for each in operator.limits_on("cpu") for size in (*each.sizes, *each.multiples)
    )
    names = [symbol for dim in (*dims, *map(parse_dim, limited)) for symbol in dim.symbols]
    names += [group.name for group in operator.groups]
    names += [size for size, source in operator.sizes.items() if isinstance(source, str)]
    return list(dict.fromkeys([RANKS, *names]))


def rows_on_cpu(operator: Operator) -> list[Row]:
    rows = list(operator.rows)
    for limits in operator.limits_on("cpu"):
        if limits.unsupported:
            raise UsageError(f"{operator.name} does not run on cpu: {limits.unsupported}")
        rows = [row for row in rows if limits.dtypes is None or row.dtype in limits.dtypes]
    if not rows:
        raise UsageError(f"the limits of {operator.name} leave no dtype for cpu")
    return rows


def rules_table(operator: Operator) -> str:
    """The initialiser of a `Rules`."""
    symbols, rows, passed = symbols_of(operator), rows_on_cpu(operator), passed_tensors(operator)
    required = [place for place, tensor in enumerate(passed) if not tensor.optional] or [0]
    typed_by_call = [place for place in required if passed and not passed[place].dtype]
    tensors = [_tensor_rule(operator, tensor, rows, symbols) for tensor in passed]
    fields = [
        braced(map(c_string, symbols)),
        braced(DTYPES[row.dtype].acl_name for row in rows),
        str((typed_by_call or required)[0]),
        braced(map(str, _rank_counts(operator))),
        "{" + ",\n     ".join(tensors) + "}",
        braced(_size_limits(operator, symbols)),
    ]
    if by_index := sizes_following(operator, {INDEX}):
        fields.append(braced(str(place) for place, name in enumerate(symbols) if name in by_index))
    return "{\n    " + ",\n    ".join(fields) + "}"


def forms_table(operator: Operator) -> str:
    """The initialiser of a `Form` for each tensor of the `Rules`."""
    symbols, forms = symbols_of(operator), []
    for tensor in passed_tensors(operator):
        count = "std::nullopt"
        if tensor.count is not None:
            count = "SizeRule" + _size_rule(parse_dim(str(tensor.count)), symbols)
        others = (
            "OtherShape"
            + braced([c_string(each.shape), braced(_size_rule(d, symbols) for d in each.rule.dims)])
            for each in (tensor.other_shapes.values() if isinstance(tensor, Input) else ())
        )
        forms.append(braced([count, braced(others)]))
    return "{\n    " + ",\n    ".join(forms) + "}"


def braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def c_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def c_value(value: ScalarValue) -> str:
    if value is None:
        return "std::nullopt"
    if isinstance(value, tuple):
        return c_vector(type(value[0]) if value else int) + braced(map(c_value, value))
    if isinstance(value, str):
        return c_string(value)
    if isinstance(value, float) and math.isinf(value):
        return "-__builtin_inf()" if value < 0 else "__builtin_inf()"
    return str(int(value) if isinstance(value, bool) else value)


def c_vector(item: type) -> str:
    """What the runtime keeps an array of such items in."""
    return f"std::vector<{ {int: 'int64_t', float: 'float', bool: 'uint8_t'}[item] }>"


def _rank_counts(operator: Operator) -> list[int]:
    """Empty if any count will do."""
    allowed = [limits.ranks for limits in operator.limits_on("cpu") if limits.ranks is not None]
    if not allowed or not operator.communicates:
        return []
    return [count for count in range(1, MAX_RANKS + 1) if all(count in each for each in allowed)]


def _tensor_rule(operator: Operator, tensor: Tensor, rows: list[Row], symbols: list[str]) -> str:
    limits, rule = operator.limits_on("cpu"), tensor.rule
    takes_views = not any(each.contiguous for each in limits)
    flags = {
        "kOutput": isinstance(tensor, Output),
        "kOptional": tensor.optional,
        "kTransposable": isinstance(tensor, Input) and tensor.transposable and takes_views,
        "kOrFloat32": isinstance(tensor, Input) and tensor.or_float32,
        "kFolded": rule.folded,
        "kUnsupported": any(tensor.name in each.absent for each in limits),
        "kLonger": tensor.longer,
        "kOverwritten": any(output.overwrites == tensor.name for output in operator.outputs),
    }
    dtypes = [
        operator.device_dtype(tensor, row.dtype, "cpu", None) or row.tensors[tensor.name]
        for row in rows
    ]
    return braced(
        [
            c_string(tensor.name),
            c_string(tensor.shape),
            braced(_size_rule(dim, symbols) for dim in rule.dims),
            str(rule.min_axes),
            str(rule.max_axes),
            " | ".join(flag for flag, is_set in flags.items() if is_set) or "0",
            braced(DTYPES[dtype].acl_name for dtype in dtypes),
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
