"""The shortest way to declare an OpDef's combinations of dtypes."""

from dataclasses import dataclass, field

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
        return DraftDtypes(tuple(dict.fromkeys(columns[first])), fixed, rows)
    plain = [row for row in rows if len(row) == 1] or rows
    return DraftDtypes(tuple(dict.fromkeys(row[first] for row in plain)), fixed)
