"""The op.py of an adopted operator that takes over a shipped declaration whole."""

from collections.abc import Mapping
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.cases.selection import select_cases, skip_reason
from comm_ops.declaration import Operator
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS
from comm_ops.options import RunOptions
from comm_ops.scaffold.draft import Draft
from comm_ops.scaffold.literals import literal


def variant_declaration(shipped: Operator, draft: Draft, settings: Mapping[str, Any]) -> str:
    """`settings` are the fields that say where the sources are and how they are built."""
    known = {plain(word) for each in shipped.parameters for word in (each.name, *each.aclnn)}
    extra = {
        each.name: each.value
        for each in draft.parameters
        if not each.overwrites and not known & {plain(each.name), plain(each.in_header)}
    }
    lines = [f"{key}={literal(value)}," for key, value in settings.items()]
    # The shipped operator may take more dtypes on CPU ranks than these sources do.
    defined = {next(iter(row.values())) for row in draft.rows}
    common = tuple(dtype for dtype in shipped.dtypes if dtype in defined)
    if common and common != shipped.dtypes and not shipped.dtype_rows:
        lines.append(f"dtypes={literal(common)},")
    lines.append("limits=SHIPPED.limits,")
    if extra:
        lines.append(f"other_scalars={literal(extra)},  # TODO: check what these extra ones get")
    body = "".join(f"    {line}\n" for line in lines)
    imported = "FromCommunicator, " * ("FromCommunicator." in body) + "find_operator"
    return (
        "# It has the declaration, golden, unfused form and cases of the operator that comm-ops\n"
        "# ships. Any field can be replaced here, such as the limits if this one takes more.\n"
        f"from comm_ops.declaration import {imported}\n\n"
        f"SHIPPED = find_operator({literal(shipped.name)})\n"
        f"OPERATOR = SHIPPED.variant(\n{body})\n"
    )


def soc_for_two_ranks(operator: Operator) -> str | None:
    """A chip to suggest, if the default one cannot run the operator on two ranks."""
    case = select_cases(operator, RunOptions(op=operator.name), "sim", 2)[0]
    able = [soc for soc in SOCS if not skip_reason(operator, case, "aclnn", "sim", soc, 2)]
    return None if DEFAULT_SOC in able else next(iter(able), None)
