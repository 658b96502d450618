"""Operators that run one after another on one communicator, each taking earlier outputs."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from comm_ops.declaration.catalog import find_related
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input, Parameter
from comm_ops.errors import UsageError

Named = TypeVar("Named", bound=Parameter)


@functools.cache
def steps_of(operator: Operator) -> tuple[Operator, ...]:
    """The operators that a case of this one runs, in order. The last is itself."""
    steps: list[Operator] = []
    try:
        for step in (*(find_related(operator, name) for name in operator.after), operator):
            _check_step(step, steps, operator)
            steps.append(step)
    except UsageError as error:
        raise UsageError(f"{operator.written_at}: after={operator.after}: {error}") from None
    return tuple(steps)


@functools.cache
def whole_of(operator: Operator) -> Operator:
    """The chain seen as one operator: what its cases vary, and what its golden computes.

    Its inputs are those of the steps that no earlier step provides. Steps share the inputs,
    attributes and sizes that have the same name.
    """
    if not operator.after:
        return operator
    steps = steps_of(operator)
    inputs = _outside_inputs(steps)
    names = {each.name for each in (*inputs, *operator.outputs)}
    kept: dict[str, Any] = {"requires": None, "window_bytes": None, "tensor_dtypes": {}}
    per_rank = {name for step in steps for name in step.per_rank or ()}
    handed = {each.name for step in steps for each in step.inputs if each.taken_from}
    return dataclasses.replace(
        operator,
        after=(),
        inputs=inputs,
        outputs=tuple(dataclasses.replace(each, overwrites=None) for each in operator.outputs),
        attributes=_first_of_each(each for step in steps for each in step.attributes),
        sizes={name: source for step in steps for name, source in step.sizes.items()},
        case_sizes={name: each for step in steps for name, each in step.case_sizes.items()},
        mistakes=None,
        leading_axes=None,
        placements={},
        aclnn_order=(),
        params={name: choices for step in steps for name, choices in step.params.items()},
        per_rank=tuple(sorted(per_rank - handed)) or None,
        dtype_rows=tuple(_joint_rows(steps, names, inputs)),
        limits={key: dataclasses.replace(each, **kept) for key, each in operator.limits.items()},
        requires=(),
        parts=steps,
    )


def _check_step(step: Operator, earlier: Sequence[Operator], last: Operator) -> None:
    if step in earlier:
        raise UsageError(f"{step.name} is in the chain twice")
    if step.communicates and (step.groups != last.groups or not last.communicates):
        raise UsageError(f"{step.name} and {last.name} must have the same groups")
    if step.shape_rule.symbols != last.shape_rule.symbols:
        raise UsageError(f"{step.name} and {last.name} must have the same shape=")
    outputs = {each.name for operator in earlier for each in operator.outputs}
    for tensor in step.inputs:
        if tensor.taken_from and tensor.taken_from not in outputs:
            raise UsageError(
                f"{tensor.name} of {step.name} is taken from {tensor.taken_from}, but the "
                f"earlier steps' outputs are {', '.join(sorted(outputs)) or 'none'}"
            )


def _first_of_each(parameters: Iterable[Named]) -> tuple[Named, ...]:
    found: dict[str, Named] = {}
    for parameter in parameters:
        found.setdefault(parameter.name, parameter)
    return tuple(found.values())


def _outside_inputs(steps: Sequence[Operator]) -> tuple[Input, ...]:
    every = [each for step in steps for each in step.inputs if not each.taken_from]
    required = {each.name for each in every if not each.optional}
    return tuple(
        dataclasses.replace(each, optional=each.name not in required)
        for each in _first_of_each(every)
    )


def _joint_rows(
    steps: Sequence[Operator], names: set[str], inputs: Sequence[Input]
) -> Iterable[dict[str, Any]]:
    """One row of each step, for each way in which they agree on all that they share."""
    if not any(step.dtype_rows for step in steps):
        return
    outside = {each.name for each in inputs}
    for rows in itertools.product(*(step.rows for step in steps)):
        pairs = [pair for row in rows for pair in row.attributes.items()]
        pairs += [pair for row in rows[:-1] for pair in row.tensors.items() if pair[0] in outside]
        pairs += [pair for pair in rows[-1].tensors.items() if pair[0] in names]
        joint = dict(pairs)
        if len({row.dtype for row in rows}) == 1 and all(joint[n] == v for n, v in pairs):
            yield joint
