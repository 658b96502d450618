"""The built-in cases: L0 the gate, L1 the accuracy matrix, L2 the calls to refuse."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterator

from comm_ops.cases.case import DATA_KINDS, VARIED, CallSequence, Case, Layout, Split
from comm_ops.cases.invalid import mistakes
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import FLOAT_DTYPES
from comm_ops.declaration.shapes import Shape

FLOAT_ONLY_DATA = ("nan", "inf", "overflow", "subnormal")


def gate_cases(operator: Operator, shape: Shape, dtype: str) -> list[Case]:
    """The sample with every input, then without the optional ones."""
    case = Case(
        op=operator.name, level="l0", shape=shape, dtype=dtype, data=VARIED, sequence="in_a_row"
    )
    return list(dict.fromkeys([case, dataclasses.replace(case, absent=_optional(operator))]))


def accuracy_cases(operator: Operator, world_size: int, shape: Shape | None = None) -> list[Case]:
    """All of L1, or with `shape`, each kind of data, view and sequence at that one shape."""
    cases: list[Case] = []
    for dtype in operator.dtypes:
        new = functools.partial(Case, op=operator.name, level="l1", dtype=dtype)
        shapes = ShapeMaker(operator, [world_size])
        usual = shape or shapes.medium()
        if shape is None:
            cases += _shape_cases(operator, shapes, dtype, new)
            cases += _subgroup_cases(operator, world_size, new)
        for each in [shape] if shape else [usual, shapes.sample()]:
            cases += _data_cases(operator, each, dtype, new)
        cases += _view_cases(operator, usual if len(usual) > 1 else shape or shapes.sample(), new)
        cases += _sequence_cases(operator, shape or shapes.sample(), shape or shapes.large(), new)
        cases += _attribute_cases(operator, usual, new)
        cases += [
            new(shape=usual, data="exact", other_form=name, absent=_unsupported(operator))
            for name in other_forms(operator)
        ]
    return list(dict.fromkeys(cases))


def refusal_cases(operator: Operator, shape: Shape, dtype: str, world_size: int) -> list[Case]:
    return [
        Case(op=operator.name, level="l2", shape=shape, dtype=dtype, data="exact", invalid=name)
        for name in mistakes(operator, shape, dtype, world_size)
    ]


def other_forms(operator: Operator) -> list[str]:
    """The parameters that the C call also accepts in another way than the usual one."""
    scalars = [scalar.name for scalar in operator.scalars if scalar.also]
    return scalars + [output.name for output in operator.outputs if output.optional]


def _shape_cases(
    operator: Operator, shapes: ShapeMaker, dtype: str, new: Callable[..., Case]
) -> Iterator[Case]:
    # Rounding can hide one wrong term of a long sum, so there the shapes get exact data.
    sums = any(output.reduced or not output.terms.isdigit() for output in operator.outputs)
    kinds = ("exact",) if sums else ("uniform", "coded", "wide")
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
    operator: Operator, world_size: int, new: Callable[..., Case]
) -> Iterator[Case]:
    if not operator.communicates:
        return
    shape = ShapeMaker(operator, {max(1, world_size // 2), (world_size + 1) // 2}).medium()
    splits: tuple[Split, ...] = ("halves", "interleaved")
    absent = _unsupported(operator)
    for split in splits:
        yield new(shape=shape, data=VARIED, sequence="in_a_row", split=split, absent=absent)


def _attribute_cases(operator: Operator, shape: Shape, new: Callable[..., Case]) -> Iterator[Case]:
    for attribute in operator.attributes:
        for value in attribute.samples:
            chosen = {attribute.name: value}
            yield new(shape=shape, data=VARIED, sequence="in_a_row", attributes=chosen)
            yield new(shape=shape, data="small", attributes=chosen)


def _optional(operator: Operator) -> tuple[str, ...]:
    return tuple(tensor.name for tensor in operator.inputs if tensor.optional)


def _unsupported(operator: Operator) -> tuple[str, ...]:
    """Optional inputs that some device cannot take, and that would make it skip the case."""
    barred = {name for limits in operator.limits.values() for name in limits.absent}
    return tuple(name for name in _optional(operator) if name in barred)
