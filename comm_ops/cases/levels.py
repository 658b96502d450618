"""The built-in cases: L0 the gate, L1 the accuracy matrix, L2 the calls to refuse."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import (
    DATA_KINDS,
    INTEGER_KINDS,
    VARIED,
    CallSequence,
    Case,
    Layout,
    Level,
    Split,
)
from comm_ops.cases.dtype_choice import row_fields, without
from comm_ops.cases.formats import is_float
from comm_ops.cases.invalid import mistakes_in
from comm_ops.cases.listed import listed_cases
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.dtypes import FLOAT_DTYPES
from comm_ops.declaration.rows import find_row
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import ShapeError

FLOAT_ONLY_DATA = ("nan", "inf", "overflow", "subnormal")


def gate_cases(operator: Operator, shape: Shape, dtype: str) -> list[Case]:
    """The sample with every input, then without the optional ones."""
    row = next(
        (each for each in _row_cases(operator, "l0") if each.keywords["dtype"] == dtype), None
    )
    new = row or functools.partial(Case, op=operator.name, level="l0", dtype=dtype)
    case = new(shape=shape, data=VARIED, sequence="in_a_row")
    return list(dict.fromkeys([case, dataclasses.replace(case, absent=_optional(operator))]))


def accuracy_cases(operator: Operator, world_size: int, shape: Shape | None = None) -> list[Case]:
    """All of L1, or with `shape`, each kind of data, view and sequence at that one shape."""
    operator = whole_of(operator)
    if operator.scenarios:
        return listed_cases(operator, world_size, "l1", shape)
    cases: list[Case] = []
    for new in _row_cases(operator, "l1"):
        dtype, shapes = new.keywords["dtype"], ShapeMaker(operator, [world_size])
        usual = shape or _allowed_shape(operator, world_size, new, shapes.medium())
        if shape is None:
            cases += _shape_cases(operator, shapes, dtype, new)
        cases += _subgroup_cases(operator, world_size, new, shape)
        if operator.inputs:
            for each in [shape] if shape else [usual, shapes.sample()]:
                cases += _data_cases(operator, each, dtype, new)
            viewed = usual if len(usual) > 1 else shape or shapes.sample()
            cases += _view_cases(operator, viewed, new)
        large = shape or _allowed_shape(operator, world_size, new, shapes.large())
        cases += _sequence_cases(operator, shape or shapes.sample(), large, new)
        cases += _attribute_cases(operator, usual, new)
        cases += [
            new(shape=usual, data="exact", other_form=name, absent=_unsupported(operator))
            for name in other_forms(operator)
        ]
        cases += _declared_variations(operator, usual, new)
    return list(dict.fromkeys(cases))


def refusal_cases(operator: Operator, valid: Case, world_size: int) -> list[Case]:
    """Each spoils the call of `valid` in one way."""
    case = dataclasses.replace(valid, level="l2", data="exact", sequence="single")
    call = calls_of(operator, case, tuple(range(world_size)))[0]
    return [dataclasses.replace(case, invalid=name) for name in mistakes_in(call, 0)]


def plain_cases(operator: Operator, world_size: int, shape: Shape | None = None) -> list[Case]:
    """One ordinary call for each row of dtypes, or each gate scenario, for others to start from."""
    operator = whole_of(operator)
    if operator.scenarios:
        gates = listed_cases(operator, world_size, "l0", shape)
        return [dataclasses.replace(case, level="l1", sequence="single") for case in gates]
    shape = shape or ShapeMaker(operator, [world_size]).sample()
    data = "exact" if _has_long_sums(operator) else "uniform"
    rows = _row_cases(operator, "l1")
    return [new(shape=shape, data=data, absent=_unsupported(operator)) for new in rows]


def other_forms(operator: Operator) -> list[str]:
    """The parameters that the C call also accepts in another way than the usual one."""
    scalars = [scalar.name for scalar in operator.scalars if scalar.also]
    return scalars + [o.name for o in operator.outputs if o.optional and not o.only_if]


def _row_cases(operator: Operator, level: Level) -> Iterator["functools.partial[Case]"]:
    """For each row of dtypes, what makes its cases."""
    for row in operator.rows:
        fields = row_fields(operator, row)
        yield functools.partial(
            _case_without, row.left_out, op=operator.name, level=level, **fields
        )


def _case_without(inputs: tuple[str, ...], **fields: Any) -> Case:
    return without(inputs, Case(**fields))


def _allowed_shape(
    operator: Operator, ranks: int, new: Callable[..., Case], derived: Shape
) -> Shape:
    """The sample, if the derived shape breaks a rule in `requires` and all its cases would skip."""
    try:
        for call in calls_of(operator, new(shape=derived, sequence="resized"), tuple(range(ranks))):
            call.on(0)
    except ShapeError:
        return ShapeMaker(operator, [ranks]).sample()
    return derived


def _shape_cases(
    operator: Operator, shapes: ShapeMaker, dtype: str, new: Callable[..., Case]
) -> Iterator[Case]:
    kinds = ("exact",) if _has_long_sums(operator) else ("uniform", "coded", "wide")
    for shape in shapes.edges():
        turn = zlib.crc32(repr(shape).encode()) + operator.dtypes.index(dtype)
        absent = _optional(operator) if turn % 2 else ()
        yield new(shape=shape, data=kinds[turn % len(kinds)], absent=absent)
    for shape in shapes.long_sums():
        yield from (new(shape=shape, data=data) for data in ("exact", "uniform", "positive"))
        yield new(shape=shape, data="exact", absent=_optional(operator))


def _data_cases(
    operator: Operator, shape: Shape, dtype: str, new: Callable[..., Case]
) -> Iterator[Case]:
    for data in DATA_KINDS:
        if dtype in FLOAT_DTYPES or data not in FLOAT_ONLY_DATA:
            yield new(shape=shape, data=data)
            yield new(shape=shape, data=data, absent=_optional(operator))
    case = new(shape=shape)
    values = {**{each.name: each.default for each in operator.attributes}, **case.attributes}
    row = find_row(operator, dtype, values, case.dtypes)
    dtypes = {row.tensors[tensor.name] for tensor in operator.inputs}
    if any(not is_float(each) and each != "bool" for each in dtypes):
        yield from (new(shape=shape, data=data) for data in INTEGER_KINDS)


def _view_cases(operator: Operator, shape: Shape, new: Callable[..., Case]) -> Iterator[Case]:
    layouts: list[Layout] = ["transposed", "sliced", "offset"]
    if any(tensor.transposable for tensor in operator.inputs):
        layouts.append("declared_transposed")
    for layout in layouts:
        yield new(shape=shape, data="exact", layout=layout, absent=_unsupported(operator))


def _sequence_cases(
    operator: Operator, sample: Shape, large: Shape, new: Callable[..., Case]
) -> Iterator[Case]:
    sequences: list[CallSequence] = ["in_a_row", "back_to_back", "overwritten"]
    if operator.communicates:
        sequences.append("delayed")
    absent = _unsupported(operator)
    for sequence in sequences:
        yield new(shape=sample, data=VARIED, sequence=sequence, absent=absent)
    yield new(shape=large, data="exact", sequence="resized", absent=absent)


def _subgroup_cases(
    operator: Operator, world_size: int, new: Callable[..., Case], shape: Shape | None
) -> Iterator[Case]:
    if not operator.communicates:
        return
    shape = shape or ShapeMaker(operator, {max(1, world_size // 2), (world_size + 1) // 2}).medium()
    splits: tuple[Split, ...] = ("halves", "interleaved")
    absent = _unsupported(operator)
    for split in splits:
        yield new(shape=shape, data=VARIED, sequence="in_a_row", split=split, absent=absent)


def _attribute_cases(operator: Operator, shape: Shape, new: Callable[..., Case]) -> Iterator[Case]:
    deciding = {name for row in operator.rows for name in row.attributes}
    # The rows of dtypes try the values of the attributes that they name.
    for attribute in (each for each in operator.attributes if each.name not in deciding):
        for value in attribute.samples:
            chosen = {**new(shape=shape).attributes, attribute.name: value}
            yield new(shape=shape, data=VARIED, sequence="in_a_row", attributes=chosen)
            yield new(shape=shape, data="small", attributes=chosen)


def _declared_variations(
    operator: Operator, shape: Shape, new: Callable[..., Case]
) -> Iterator[Case]:
    new = functools.partial(new, shape=shape, data=VARIED, absent=_unsupported(operator))
    variations: list[dict[str, Any]] = [{"uneven": True}] if operator.per_rank else []
    variations += [
        {"other_shape": (name,)} for each in operator.inputs for name in each.other_shapes
    ]
    for name, choices in operator.params.items():
        variations += [{"params": {name: choice}} for choice in choices[1:]]
    for group in operator.groups:
        variations += [{"group_sizes": {group.name: size}} for size in group.sizes[1:]]
    for variation in variations:
        yield from (new(sequence=each, **variation) for each in ("in_a_row", "back_to_back"))


def _has_long_sums(operator: Operator) -> bool:
    """Rounding can hide one wrong term of a long sum, so there the shapes get exact data."""
    return any(output.reduced or not output.terms.isdigit() for output in operator.outputs)


def _optional(operator: Operator) -> tuple[str, ...]:
    return tuple(tensor.name for tensor in operator.inputs if tensor.optional)


def _unsupported(operator: Operator) -> tuple[str, ...]:
    """Optional inputs that some device cannot take, and that would make it skip the case."""
    barred = {name for limits in operator.limits.values() for name in limits.absent}
    return tuple(name for name in _optional(operator) if name in barred)
