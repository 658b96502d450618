"""Cases that users describe, with `--shape` or in a table."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from comm_ops.cases.case import VARIED, Case
from comm_ops.cases.dtype_choice import dtype_names, in_row, rows_named
from comm_ops.cases.levels import other_forms
from comm_ops.cases.listed import listed_cases, settings_of
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import UsageError, unknown_name


def make_case(
    operator: Operator,
    shape: Shape,
    dtype: str,
    *,
    data: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    absent: Collection[str] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    ranks: int | None = None,
    note: str = "",
) -> Case:
    """Several calls in a row at one shape. Without `data`, each takes another kind.

    `attributes` may also hold params, groups' rank counts and `uneven`. Without `absent`, every
    input is given, or for an operator with scenarios, those of its first.
    """
    whole = whole_of(operator)
    if absent is None:
        absent = listed_cases(whole, ranks or 2, "l0", None)[0].absent if whole.scenarios else ()
    case = Case(
        op=operator.name,
        level="l1",
        shape=tuple(shape),
        dtype=canonical_dtype(dtype),
        data=data.strip().lower() if data else VARIED,
        sequence="in_a_row",
        absent=tuple(sorted(absent)),
        ranges=dict(ranges or {}),
        ranks=ranks,
        note=note,
        **settings_of(whole, attributes or {}),
    )
    if case.dtype not in whole.dtypes and (rows := rows_named(whole, case.dtype)):
        case = in_row(whole, case, rows[0])
    validate_case(operator, case)
    return case


def validate_case(operator: Operator, case: Case) -> None:
    """Raise UsageError unless the case makes sense for the operator at some rank count."""
    operator = whole_of(operator)
    if case.op != operator.name:
        raise UsageError(f"case {case.id} is for {case.op}, not {operator.name}")
    if case.dtype not in operator.dtypes:
        takes = " or ".join(dtype_names(operator))
        raise UsageError(f"{operator.name} takes {takes}, not {case.dtype}")
    attributes = {attribute.name: attribute for attribute in operator.attributes}
    others = {group.name: group.sizes for group in operator.groups[1:]}
    for kind, names, known in (
        ("attribute", case.attributes, attributes),
        ("optional input", case.absent, [each.name for each in operator.inputs if each.optional]),
        ("other form", [case.other_form] if case.other_form else [], other_forms(operator)),
        ("input", case.ranges, [each.name for each in operator.inputs]),
        ("param", case.params, operator.params),
        (
            "input with or_shape",
            case.other_shape,
            [n for i in operator.inputs for n in i.other_shapes],
        ),
        ("tensor", case.dtypes, [each.name for each in operator.tensors]),
        ("second group", case.group_sizes, others),
    ):
        for name in set(names) - set(known):
            if not known:
                raise UsageError(f"{operator.name} has no {kind}, so none named {name!r}")
            raise UsageError(unknown_name(kind, name, known))
    for name, value in case.attributes.items():
        attributes[name].checked(value)
    choices: dict[str, Any] = {**operator.params, **others}
    for name, choice in {**case.params, **case.group_sizes}.items():
        if choice not in choices[name]:
            raise UsageError(unknown_name(name, str(choice), map(str, choices[name])))
    if case.uneven and not operator.per_rank:
        raise UsageError(f"{operator.name} lists nothing in per_rank, so no case of it is uneven")
    fewest = math.prod(case.group_sizes.get(name, sizes[0]) or 1 for name, sizes in others.items())
    sizes = operator.sizes_of(case.shape, case.ranks or fewest, case.group_sizes)
    for size, source in operator.sizes.items():
        given = case.attributes.get(source) if isinstance(source, str) else None
        if size in sizes.values and given not in (None, sizes[size]):
            raise UsageError(f"{source} is {size}, which the shape gives as {sizes[size]}")
