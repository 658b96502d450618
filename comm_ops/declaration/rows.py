"""The combinations of dtypes that an operator takes, as rows like those of an OpDef."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.errors import ShapeError, UsageError, unknown_name

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator


@dataclass(frozen=True)
class Row:
    dtype: str
    """That of the call: the dtype of the operator's leading tensor."""
    tensors: Mapping[str, str]
    """The dtype of every tensor."""
    attributes: Mapping[str, Any]
    """The values for which the row holds."""
    left_out: tuple[str, ...] = ()
    """Optional inputs that the built-in cases of this row do without."""


def read_row(operator: Operator, written: Mapping[str, Any]) -> Row:
    """An entry of `dtype_rows`. A tensor that it leaves out has the dtype of the call."""
    tensors = {tensor.name: tensor for tensor in operator.tensors}
    attributes = [attribute.name for attribute in operator.attributes]
    for name in written:
        if name not in tensors and name not in attributes:
            raise UsageError(unknown_name("name in dtype_rows", name, [*tensors, *attributes]))
    left_out = tuple(name for name in tensors if written.get(name, "") is None)
    for name in set(left_out) - {each.name for each in operator.inputs if each.optional}:
        raise UsageError(f"{name} is no optional input, so no row can say None")
    named = {n: canonical_dtype(written[n]) for n in tensors if n in written and n not in left_out}
    for name, dtype in named.items():
        if tensors[name].dtype not in (None, dtype):
            raise UsageError(f"{name} is always {tensors[name].dtype}, so no row can say {dtype}")
    leading = operator.leading
    if leading is None or leading not in named:
        raise UsageError(f"each of dtype_rows must give the dtype of {leading or 'some tensor'}")
    dtypes = {
        name: named.get(name) or each.dtype or named[leading] for name, each in tensors.items()
    }
    chosen = {name: written[name] for name in attributes if name in written}
    return Row(named[leading], dtypes, chosen, left_out)


def rows_of(operator: Operator) -> tuple[Row, ...]:
    """Without `dtype_rows`, each of `dtypes` is short for one row."""
    if operator.dtype_rows:
        rows = (read_row(operator, written) for written in operator.dtype_rows)
        return tuple(row for row in rows if row.dtype in operator.dtypes)
    return tuple(
        Row(dtype, {tensor.name: tensor.dtype or dtype for tensor in operator.tensors}, {})
        for dtype in operator.dtypes
    )


def fitting_rows(rows: Iterable[Row], dtype: str, attributes: Mapping[str, Any]) -> list[Row]:
    return [
        row
        for row in rows
        if row.dtype == dtype and all(attributes[n] == v for n, v in row.attributes.items())
    ]


def find_row(
    operator: Operator, dtype: str, attributes: Mapping[str, Any], dtypes: Mapping[str, str]
) -> Row:
    """The first row for these attributes that gives the tensors in `dtypes` those dtypes."""
    for row in fitting_rows(operator.rows, dtype, attributes):
        if all(row.tensors.get(name, wanted) == wanted for name, wanted in dtypes.items()):
            return row
    deciding = dict.fromkeys(name for row in operator.rows for name in row.attributes)
    asked = [f"{name} {wanted}" for name, wanted in dtypes.items()] or [dtype]
    asked += [f"{name} = {attributes[name]!r}" for name in deciding]
    raise ShapeError(f"{operator.name} has no row of dtypes for {', '.join(asked)}")
