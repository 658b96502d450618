"""What the ranks of one call must agree on. Every device checks the same things."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input

_RANK = re.compile(r"(^|_)rank(_?(id|idx|index))?_?$")


@dataclass(frozen=True)
class AgreedTensor:
    """Its presence, dtype and shape must agree, but for these axes."""

    free_axes: tuple[int, ...] = ()
    """Counted from the end: -1 is the last."""
    any_shape: bool = False


@dataclass(frozen=True)
class Agreement:
    tensors: Mapping[str, AgreedTensor]
    """By input. One that is not listed is not compared."""
    values: tuple[str, ...]
    """The attributes that must be equal."""


def agreement_of(operator: Operator) -> Agreement:
    free = operator.differing
    if operator.per_rank is None:
        # A declaration without per_rank may hold this rank's number as a plain attribute.
        free |= {a.name for a in operator.attributes if a.kind == "int" and _RANK.search(a.name)}
    return Agreement(
        {
            tensor.name: _agreed(tensor, free)
            for tensor in operator.inputs
            if tensor.name not in free and tensor.count is None
        },
        tuple(each.name for each in operator.attributes if each.name not in free),
    )


def _agreed(tensor: Input, free: frozenset[str]) -> AgreedTensor:
    dims = tensor.rule.dims
    axes = tuple(
        axis - len(dims)
        for axis, dim in enumerate(dims)
        if free.intersection(dim.symbols) or (tensor.longer and axis == 0)
    )
    if tensor.or_shape is not None or (tensor.rule.folded and -len(dims) in axes):
        return AgreedTensor(any_shape=True)
    return AgreedTensor(axes)
