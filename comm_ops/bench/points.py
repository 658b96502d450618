"""What a benchmark times: each shape and dtype, under each choice of params and attributes."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from comm_ops.cases.case import Case
from comm_ops.cases.custom import make_case
from comm_ops.cases.table_cells import literal_cell
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.parameters import AttributeValue
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.errors import UsageError, unknown_name

Choices = dict[str, AttributeValue]


@dataclass(frozen=True)
class Point:
    shape: Shape
    dtype: str
    choices: Choices = field(default_factory=dict)
    """By name, every param, and the attributes that `--set` gives."""

    def __str__(self) -> str:
        return " ".join([format_shape(self.shape), self.dtype, *choice_words(self.choices)])


def choice_words(choices: Choices) -> list[str]:
    return [f"{name}={format_choice(value)}" for name, value in choices.items()]


def format_choice(value: AttributeValue) -> str:
    """One word, since the table's columns are told apart by spaces."""
    return "".join(str(value).split()) or '""'


def case_of(operator: Operator, point: Point) -> Case:
    """No optional input, and exactly summable data: one wrong term shows however long the sum."""
    absent = [each.name for each in whole_of(operator).inputs if each.optional]
    case = make_case(
        operator, point.shape, point.dtype, data="exact", attributes=point.choices, absent=absent
    )
    # So that an unfused form may take float32 weights in the call's dtype, as models do.
    return replace(case, sequence="single", coarse=True)


def chosen_choices(operator: Operator, assignments: Sequence[str]) -> list[Choices]:
    """Every combination. A param that no `NAME=VALUE,...` names takes all its choices."""
    whole = whole_of(operator)
    given: dict[str, list[Any]] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        try:
            given.setdefault(name, []).extend(_values(whole, name, text))
        except (ValueError, UsageError) as error:
            raise UsageError(f"--set {assignment}: {error}") from None
    by_name: Mapping[str, Sequence[Any]] = {**whole.params, **given}
    combinations = itertools.product(*map(dict.fromkeys, by_name.values()))
    return [dict(zip(by_name, values, strict=True)) for values in combinations]


def _values(whole: Operator, name: str, text: str) -> list[Any]:
    attributes = {each.name: each for each in whole.attributes}
    known = [*whole.params, *attributes]
    if name not in known:
        if not known:
            raise UsageError(f"{whole.name} has no param or attribute")
        raise UsageError(unknown_name("param or attribute", name, known))
    if not text:
        raise UsageError(f"give it as {name}=VALUE, or several as {name}=VALUE,VALUE")
    if name in whole.params:
        return [word.strip() for word in text.split(",")]
    attribute, value = attributes[name], literal_cell(text)
    several = isinstance(value, tuple) and (
        not attribute.is_list or any(isinstance(each, tuple) for each in value)
    )
    return [attribute.checked(each) for each in (value if several and value else [value])]
