"""The shortest way to declare an OpDef's combinations of dtypes."""

from dataclasses import dataclass, field

from comm_ops.declaration.dtypes import DTYPES
from comm_ops.errors import UsageError
from comm_ops.scaffold.draft import Draft


@dataclass(frozen=True)
class DraftDtypes:
    of_call: tuple[str, ...] = ()
    fixed: dict[str, str] = field(default_factory=dict)
    """By tensor, for those that never follow the call."""
    rows: list[dict[str, str]] = field(default_factory=list)
    """Empty if every other tensor has the dtype of the call."""


def draft_dtypes(draft: Draft, *, with_rows: bool) -> DraftDtypes:
    """Without `with_rows`, the combinations that would need one are left out."""
    combinations = draft.rows
    tensors = draft.of_role("input") + draft.of_role("output")
    if not combinations and any(each.dtypes for each in tensors):
        unknown = {dtype for each in tensors for dtype in each.dtypes} - {*DTYPES}
        raise UsageError(
            f"every combination of dtypes in the OpDef of {draft.op_type} has one that op.py "
            f"cannot declare: {', '.join(sorted(unknown))}"
        )
    if not combinations:
        return DraftDtypes()
    first = next(iter(combinations[0]))
    columns = {name: [row[name] for row in combinations] for name in combinations[0]}
    fixed = {
        name: column[0]
        for name, column in columns.items()
        if len(set(column)) == 1 and column != columns[first]
    }
    rows = [
        {
            name: dtype
            for name, dtype in row.items()
            if name == first or (name not in fixed and dtype != row[first])
        }
        for row in combinations
    ]
    if with_rows and any(len(row) > 1 for row in rows):
        # A row must name the first tensor, also if only the header has it, or under another name.
        rows = [{tensors[0].name: row[first], **row} for row in rows]
        return DraftDtypes(tuple(dict.fromkeys(columns[first])), fixed, rows)
    plain = [row for row in rows if len(row) == 1] or rows
    return DraftDtypes(tuple(dict.fromkeys(row[first] for row in plain)), fixed)
