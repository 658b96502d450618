"""The mistakes that L2 makes in a call, each of which stage one must refuse."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.mistake import (
    DTYPE_CODES,
    NULL_CODES,
    NULL_POINTER,
    RUNTIME_ERROR,
    VALUE_CODES,
    Mistake,
)
from comm_ops.cases.wrong_multiples import wrong_multiples
from comm_ops.declaration import Operator
from comm_ops.declaration.functions import call_by_name, mistake_in
from comm_ops.declaration.parameters import FromCommunicator, Scalar, Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.rows import fitting_rows
from comm_ops.declaration.shapes import MAX_AXES, RANKS, Shape, Sizes
from comm_ops.declaration.values import solve
from comm_ops.errors import ShapeError

_NO_GROUP = (
    "CANN takes an empty name for no communicator, and would launch the kernel with a null Hccl "
    "context. Return ge::GRAPH_FAILED from the tiling function if the name's first byte is 0"
)


def mistakes_in(call: Call, rank: int) -> dict[str, Mistake]:
    """By name, this rank's form of each mistake that every rank can make in the last step."""
    if call.case.invalid and call.case.is_past_a_limit:
        return {call.case.invalid: _past_a_limit(call, rank)}
    step = call.steps[-1].run_by(None)
    by_rank = [_mistakes_of(step.on(each)) for each in step.distinct_ranks]
    own = by_rank[rank if step.differs_by_rank else 0]
    return {name: mistake for name, mistake in own.items() if all(name in each for each in by_rank)}


def _mistakes_of(call: ResolvedCall) -> dict[str, Mistake]:
    operator = call.operator
    passed = [
        tensor
        for tensor in operator.parameters
        if isinstance(tensor, Tensor) and (tensor.name in call.tensors or tensor.name in call.lists)
    ]
    found = [
        *_null_tensors(passed),
        *_wrong_dtypes(call, passed),
        *_wrong_shapes(call, passed),
        *_wrong_attributes(operator),
    ]
    for scalar in operator.scalars:
        group = scalar.group or next((each.name for each in operator.groups), RANKS)
        found += _wrong_scalar(scalar, call.sizes[group])
    valid = {each.name: call.tensors[each.name].shape for each in passed if each.count is None}
    found += [
        mistake
        for mistake, shapes in wrong_multiples(call, valid)
        if mistake.values or not obeys_rules(call, {**valid, **shapes})
    ]
    return {mistake.name: mistake for mistake in (*found, *_listed_mistakes(call))}


def _listed_mistakes(call: ResolvedCall) -> Iterator[Mistake]:
    function = call.operator.mistakes
    if function is None:
        return
    listed = call_by_name(function, call.values)
    if not isinstance(listed, dict) or not all(isinstance(each, dict) for each in listed.values()):
        raise mistake_in(function, "must return a dict, with a dict of changes for each mistake")
    for name, changes in listed.items():
        shapes = {each: value for each, value in changes.items() if each in call.tensors}
        values = {each: value for each, value in changes.items() if each in call.attributes}
        if not changes or len(shapes) + len(values) < len(changes):
            raise mistake_in(function, f"must change tensors or attributes of the call in {name}")
        told = [f"{e} is NULL" if v is None else f"{e} has shape {v}" for e, v in shapes.items()]
        told += [f"{each} is {value!r}" for each, value in values.items()]
        codes = (*NULL_CODES, *VALUE_CODES) if None in shapes.values() else VALUE_CODES
        yield Mistake(name, " and ".join(told), codes, shapes=shapes, values=values)


def _past_a_limit(call: Call, rank: int) -> Mistake:
    """A whole call that obeys the operator's rules, but not its device's limits."""
    case = call.case
    attributes = {**case.attributes, **case.past_attributes}
    past = dataclasses.replace(case, shape=case.past_shape or case.shape, attributes=attributes)
    other = calls_of(call.steps[-1].operator, past, call.members, call.device, call.soc)[0]
    valid, wrong = call.steps[-1].on(rank), other.steps[-1].on(rank)
    shapes: dict[str, Shape | None] = {
        name.partition("[")[0]: spec.shape
        for name, spec in wrong.tensors.items()
        if name in valid.tensors and spec.shape != valid.tensors[name].shape
    }
    for output in (each for each in valid.operator.outputs if each.overwrites):
        shapes.pop(output.name, None)
    values = {name: v for name, v in wrong.attributes.items() if v != valid.attributes[name]}
    broken = f"a limit is broken ({wrong.excluded(call.device or 'all', call.soc)})"
    name = case.invalid or ""
    return Mistake(name, broken, VALUE_CODES, shapes=shapes, values=values, whole=wrong)


def _null_tensors(passed: list[Tensor]) -> Iterator[Mistake]:
    for name in (tensor.name for tensor in passed if not tensor.optional):
        yield Mistake(f"{name}_null", f"{name} is NULL", NULL_CODES, shapes={name: None})


def _wrong_dtypes(call: ResolvedCall, passed: list[Tensor]) -> Iterator[Mistake]:
    operator = call.operator
    following = [tensor for tensor in passed if tensor.dtype is None]
    unsupported = [name for name in ("int16", "float64", "bool") if name not in operator.dtypes]
    for other in unsupported if following or operator.is_basic else ():
        everything = {tensor.name: other for tensor in following}
        yield Mistake(f"all_{other}", f"every tensor is {other}", DTYPE_CODES, dtypes=everything)
    sibling = "bfloat16" if call.dtype == "float16" else "float16"
    valid = {tensor.name: call.row.tensors[tensor.name] for tensor in passed}
    rows = [
        r for each in operator.dtypes for r in fitting_rows(operator.rows, each, call.attributes)
    ]
    for tensor in passed:
        # The sibling has the same size as a 16-bit dtype, so only a real dtype check sees it.
        others = unsupported[:1] + ([sibling] if tensor in following and following[1:] else [])
        for name, other in ((tensor.name, each) for each in others):
            if not any({**valid, name: other}.items() <= row.tensors.items() for row in rows):
                text = f"{name} is {other}"
                # CANN leaves the dtype of an optional tensor to the tiling.
                codes = VALUE_CODES if tensor.optional else DTYPE_CODES
                yield Mistake(f"{name}_{other}", text, codes, dtypes={name: other})


def _wrong_shapes(call: ResolvedCall, passed: list[Tensor]) -> Iterator[Mistake]:
    single = [tensor for tensor in passed if tensor.count is None]
    valid = {tensor.name: call.tensors[tensor.name].shape for tensor in single}
    for tensor in single:
        for label, shape in _other_shapes(tensor, valid[tensor.name]):
            if not obeys_rules(call, {**valid, tensor.name: shape}):
                description = f"{tensor.name} has shape {shape} in place of {valid[tensor.name]}"
                name = f"{tensor.name}_{label}"
                yield Mistake(name, description, VALUE_CODES, shapes={tensor.name: shape})


def _other_shapes(tensor: Tensor, shape: Shape) -> Iterator[tuple[str, Shape]]:
    for axis, length in enumerate(shape):
        for label, step in (("longer", 1), ("shorter", -1)):
            # An empty tensor has a meaning of its own in CANN, such as "leave this output out".
            if length + step > 0:
                yield f"axis{axis}_{label}", (*shape[:axis], length + step, *shape[axis + 1 :])
    if len(shape) < MAX_AXES:
        yield "extra_axis", (*shape, 2)
    if len(shape) > 1:
        yield "missing_axis", shape[:-1]


def obeys_rules(call: ResolvedCall, shapes: dict[str, Shape]) -> bool:
    operator = call.operator
    # The lists stay as they are, and so do the sizes that they show.
    lists = [each for each in operator.tensors if each.count is not None]
    fixed = {RANKS, *(group.name for group in operator.groups), *(str(t.count) for t in lists)}
    fixed |= {symbol for tensor in lists for symbol in tensor.rule.symbols}
    sizes = Sizes({name: size for name, size in call.sizes.values.items() if name in fixed})
    values = call.values.with_sizes(sizes)
    try:
        solve(operator, values, shapes)
        values.derive()
        for output in (each for each in operator.outputs if each.name in shapes):
            output.match(shapes[output.name], sizes)
    except ShapeError:
        return False
    return True


def _wrong_attributes(operator: Operator) -> Iterator[Mistake]:
    for attribute in operator.attributes:
        if attribute.between and not attribute.is_list:
            for label, end in zip(("too_low", "too_high"), attribute.between, strict=True):
                if abs(end) != float("inf"):
                    yield _wrong_value(attribute.name, label, attribute.item_type(end))


def _wrong_scalar(scalar: Scalar, ranks: int) -> Iterator[Mistake]:
    name, value, accepted = scalar.name, scalar.value, (scalar.value, *scalar.also)
    if isinstance(value, FromCommunicator) and not ranks:
        return
    if value is FromCommunicator.RANK:
        yield _wrong_value(name, "negative", -1)
        yield _wrong_value(name, "too_high", ranks)
    elif value is FromCommunicator.NAME:
        # CANN documents no one code for these: it depends on which layer looks the name up.
        codes = (NULL_POINTER, *VALUE_CODES)
        yield Mistake(f"{name}_null", f"{name} is NULL", codes, values={name: None})
        yield Mistake(f"{name}_empty", f"{name} is ''", codes, values={name: ""}, advice=_NO_GROUP)
        unknown = _wrong_value(name, "unknown", "no_such_communicator")
        yield dataclasses.replace(unknown, codes=(*unknown.codes, RUNTIME_ERROR))
    elif value is FromCommunicator.SIZE:
        yield _wrong_value(name, "zero", 0)
        yield _wrong_value(name, "negative", -1)
        yield _wrong_value(name, "too_high", ranks + 1)
    elif isinstance(value, bool):
        if (not value) not in accepted:
            yield _wrong_value(name, "flipped", not value)
    elif isinstance(value, int):
        if -1 not in accepted:
            yield _wrong_value(name, "negative", -1)
    elif isinstance(value, str):
        yield _wrong_value(name, "unknown", "no_such_choice")
    elif any(isinstance(each, tuple) for each in accepted):
        yield _wrong_value(name, "unknown", (7, 9))


def _wrong_value(name: str, label: str, value: Any) -> Mistake:
    return Mistake(f"{name}_{label}", f"{name} is {value!r}", VALUE_CODES, values={name: value})
