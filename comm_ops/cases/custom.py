"""Cases that users describe, with `--shape` or in a table."""

from collections.abc import Collection, Mapping

from comm_ops.cases.case import VARIED, AttributeValue, Case
from comm_ops.cases.levels import other_forms
from comm_ops.declaration import Attribute, Operator
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import UsageError, unknown_name


def make_case(
    operator: Operator,
    shape: Shape,
    dtype: str,
    *,
    data: str | None = None,
    attributes: Mapping[str, AttributeValue] | None = None,
    absent: Collection[str] = (),
    ranges: Mapping[str, tuple[float, float]] | None = None,
    ranks: int | None = None,
    note: str = "",
) -> Case:
    """Several calls in a row at one shape. Without `data`, each takes another kind."""
    defaults = {attribute.name: attribute.default for attribute in operator.attributes}
    chosen = {
        name: float(value) if type(defaults.get(name)) is float and type(value) is int else value
        for name, value in (attributes or {}).items()
    }
    case = Case(
        op=operator.name,
        level="l1",
        shape=tuple(shape),
        dtype=canonical_dtype(dtype),
        data=data.strip().lower() if data else VARIED,
        sequence="in_a_row",
        attributes={name: value for name, value in chosen.items() if value != defaults.get(name)},
        absent=tuple(sorted(absent)),
        ranges=dict(ranges or {}),
        ranks=ranks,
        note=note,
    )
    validate_case(operator, case)
    return case


def validate_case(operator: Operator, case: Case) -> None:
    """Raise UsageError unless the case makes sense for the operator at some rank count."""
    if case.op != operator.name:
        raise UsageError(f"case {case.id} is for {case.op}, not {operator.name}")
    if case.dtype not in operator.dtypes:
        raise UsageError(f"{operator.name} takes {' or '.join(operator.dtypes)}, not {case.dtype}")
    operator.sizes_of(case.shape, case.ranks or 1)
    attributes = {attribute.name: attribute for attribute in operator.attributes}
    for kind, names, known in (
        ("attribute", case.attributes, attributes),
        ("optional input", case.absent, [each.name for each in operator.inputs if each.optional]),
        ("other form", [case.other_form] if case.other_form else [], other_forms(operator)),
        ("input", case.ranges, [each.name for each in operator.inputs]),
    ):
        for name in set(names) - set(known):
            if not known:
                raise UsageError(f"{operator.name} has no {kind}, so none named {name!r}")
            raise UsageError(unknown_name(kind, name, known))
    for name, value in case.attributes.items():
        _validate_attribute(attributes[name], value)


def _validate_attribute(attribute: Attribute, value: AttributeValue) -> None:
    kind = type(attribute.default)
    if type(value) is not kind:
        raise UsageError(f"{attribute.name} must be of type {kind.__name__}, not {value!r}")
    if attribute.between and not isinstance(value, str):
        low, high = attribute.between
        if not low < value < high:
            raise UsageError(f"{attribute.name} must lie between {low} and {high}, not {value}")
