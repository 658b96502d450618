"""Which rows of dtypes `--dtype` means, and how a case names its row."""

import dataclasses
from typing import Any

from comm_ops.cases.case import Case
from comm_ops.cases.listed import unusual
from comm_ops.declaration import Operator
from comm_ops.declaration.rows import Row, find_row, fitting_rows
from comm_ops.errors import ShapeError


def rows_named(operator: Operator, dtype: str) -> list[Row]:
    """Those in which the data has this dtype, or else those in which a leading scalar has."""
    rows = [row for row in operator.rows if _data_dtype(operator, row) == dtype]
    return rows or [row for row in operator.rows if row.dtype == dtype]


def dtype_names(operator: Operator) -> list[str]:
    """All that `--dtype` accepts."""
    return [*dict.fromkeys([*(_data_dtype(operator, r) for r in operator.rows), *operator.dtypes])]


def follows_a_scalar(operator: Operator) -> bool:
    """Whether the dtype of some call is not that of its data."""
    return any(_data_dtype(operator, row) != row.dtype for row in operator.rows)


def has_dtype(operator: Operator, case: Case, dtype: str | None) -> bool:
    if dtype is None or not follows_a_scalar(operator):
        return dtype in (None, case.dtype)
    return row_of(operator, case) in rows_named(operator, dtype)


def row_of(operator: Operator, case: Case) -> Row | None:
    values = {**{each.name: each.default for each in operator.attributes}, **case.attributes}
    try:
        return find_row(operator, case.dtype, values, case.dtypes)
    except ShapeError:
        return None


def row_fields(operator: Operator, row: Row) -> dict[str, Any]:
    """The fields of a Case that pick this row."""
    defaults = {each.name: each.default for each in operator.attributes}
    before = operator.rows[: operator.rows.index(row)]
    earlier = fitting_rows(before, row.dtype, {**defaults, **row.attributes})
    telling = {n: d for n, d in row.tensors.items() if any(e.tensors[n] != d for e in earlier)}
    return {"dtype": row.dtype, "attributes": unusual(row.attributes, defaults), "dtypes": telling}


def in_row(operator: Operator, case: Case, row: Row) -> Case:
    fields = row_fields(operator, row)
    kept = {name: value for name, value in case.attributes.items() if name not in row.attributes}
    fields["attributes"] = kept | fields["attributes"]
    return without(row.left_out, dataclasses.replace(case, **fields))


def without(inputs: tuple[str, ...], case: Case) -> Case:
    more = tuple(name for name in inputs if name not in case.absent)
    return dataclasses.replace(case, absent=case.absent + more) if more else case


def _data_dtype(operator: Operator, row: Row) -> str:
    """That of the first tensor whose dtype varies and whose size is not fixed."""
    data = (each.name for each in operator.tensors if not each.dtype and each.rule.symbols)
    return row.tensors.get(operator.dtype_from or next(data, ""), row.dtype)
