"""Cases from a CSV file: our own columns, or an aclnn table of CANN's ops-test-kit."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from comm_ops.cases import table_cells as cells
from comm_ops.cases import table_kit
from comm_ops.cases.case import Case
from comm_ops.cases.custom import make_case
from comm_ops.cases.listed import all_but
from comm_ops.cases.table_text import Row, Table, plain, read_table
from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import operator_files
from comm_ops.declaration.chains import whole_of
from comm_ops.errors import UsageError, unknown_name

MAX_CASES = 100_000
_REQUIRED = ("op", "shape", "dtype")
_OTHER_HEADINGS = {
    "op": ("operator", "op_name", "算子", "算子名", "算子名称"),
    "shape": ("shapes", "形状"),
    "dtype": ("dtypes", "data_type", "datatype", "数据类型"),
    "data": ("数据",),
    "ranks": ("world_size", "nproc", "卡数"),
    "note": ("notes", "comment", "remark", "备注"),
    "attributes": ("属性",),
    "absent": (),
    "given": (),
}
_COLUMN_NAMES = {other: name for name, others in _OTHER_HEADINGS.items() for other in others}


def read_case_table(
    file: Path | str, operator: Operator, *, project: str | None = None, soc: str | None = None
) -> list[Case]:
    """The cases in the rows that name `operator`. Rows that give the same case become one."""
    path = Path(file)
    table = read_table(
        path, lambda heading: _COLUMN_NAMES.get(heading, heading), (_REQUIRED, table_kit.REQUIRED)
    )
    if len(table.rows) > MAX_CASES:
        raise UsageError(f"{path} has over {MAX_CASES} rows; split it into several files")
    from_kit = set(table_kit.REQUIRED) <= set(table.columns)
    name_column = "api_name" if from_kit else "op"
    rows = [row for row in table.rows if _is_for(operator, row, name_column)]
    if from_kit:
        cases = _merged(case for row in rows for case in table_kit.row_cases(row, operator, soc))
    else:
        _refuse_misspelt_columns(table, path)
        _refuse_unknown_operators(table, operator, project)
        cases = _merged(case for row in rows for case in _row_cases(row, operator))
    if not cases:
        named = sorted({row.text(name_column) for row in table.rows})
        found = f"it has rows for {', '.join(named[:10])}" if named else "it has only a header"
        why = "is_enabled or soc_series turns off each of its rows" if rows else found
        raise UsageError(f"{path} has no case for {operator.name}: {why}")
    return cases


def _is_for(operator: Operator, row: Row, column: str) -> bool:
    name = plain(row.text(column))
    if not name:
        raise row.error(column, "it is empty; every row must name its operator")
    if column == "api_name" and not re.fullmatch(r"[\w.]+", name, re.ASCII):
        raise row.error(column, f"{name!r} is not the name of an API, such as aclnnAbs")
    return cells.names_operator(name, operator)


def _refuse_misspelt_columns(table: Table, path: Path) -> None:
    """Users' own columns are ignored, but ignoring `rank` would quietly run other cases."""
    lacking = [name for name in ("ranks", "attributes", "absent") if name not in table.columns]
    for column in table.columns:
        for meant in difflib.get_close_matches(column, lacking, n=1, cutoff=0.8):
            raise UsageError(
                f"{path}, row {table.header_row}, column {column}: did you mean {meant}? "
                "If not, give the column a name less like it"
            )


def _refuse_unknown_operators(table: Table, operator: Operator, project: str | None) -> None:
    known = {*operator_files(project), operator.name}
    keys = set(map(cells.operator_key, [*known, operator.op_type]))
    for row in table.rows:
        if cells.operator_key(plain(row.text("op"))) not in keys:
            raise row.error("op", unknown_name("operator", row.text("op"), known))


def _row_cases(row: Row, operator: Operator) -> Iterator[Case]:
    rank_counts = row.read("ranks", lambda text: cells.rank_counts_cell(text) if text else [None])
    shape = row.read("shape", lambda text: cells.shape_cell(text, operator))
    dtype = row.read("dtype", lambda text: cells.dtype_cell(text, operator))
    attributes = row.read("attributes", cells.attributes_cell)
    absent = row.read("absent", cells.names_cell) or None
    if given := row.read("given", cells.names_cell):
        with row.blaming("given"):
            if absent:
                raise UsageError("a row lists either the inputs that are given or those absent")
            absent = list(all_but(whole_of(operator), given))
    for ranks in rank_counts:
        make = functools.partial(make_case, operator, shape, dtype, ranks=ranks)
        # One more cell at a time, so that a refusal names the column that caused it.
        for column, setting in (
            ("shape", {}),
            ("data", {"data": plain(row.text("data"))}),
            ("attributes", {"attributes": attributes}),
            ("absent", {"absent": absent}),
        ):
            make = functools.partial(make, **setting)
            with row.blaming(column):
                case = make(note=row.text("note"))
        yield case


def _merged(cases: Iterable[Case]) -> list[Case]:
    first: dict[str, Case] = {}
    notes: dict[str, dict[str, None]] = {}
    for case in cases:
        first.setdefault(case.id, case)
        notes.setdefault(case.id, {})[case.note] = None
    return [
        dataclasses.replace(case, note="; ".join(filter(None, notes[case_id])))
        for case_id, case in first.items()
    ]
