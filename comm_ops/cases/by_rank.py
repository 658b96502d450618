"""A call's inputs in the form that a golden takes them: each a sequence, by rank."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.formats import is_float, widened
from comm_ops.cases.golden import Inputs
from comm_ops.declaration import Input

Supply = Callable[[Input, int], np.ndarray]
"""Gives one rank's values of an input, or of one element of a tensor list."""


def as_golden_sees(stored: np.ndarray) -> np.ndarray:
    """A copy: floats in float64, and integers and bools as they are."""
    return widened(stored) if is_float(stored.dtype.name) else stored.copy()


def golden_inputs(call: Call, supply: Supply) -> Inputs:
    def on_rank(declared: Input, rank: int) -> Any:
        resolved = call.on(rank)
        names = resolved.lists.get(declared.name, (declared.name,))
        values = {each.name: supply(each, rank) for each in resolved.inputs if each.name in names}
        return resolved.packed([declared], values)[0]

    resolved = [call.on(rank) for rank in call.distinct_ranks]
    given = {name for each in resolved for name in (*each.tensors, *each.lists)}
    return {
        tensor.name: _ByRank(functools.partial(on_rank, tensor), len(call.members))
        if tensor.name in given
        else None
        for tensor in call.operator.inputs
    }


class _ByRank(Sequence[Any]):
    """Makes a rank's array when it is asked for, so that memory does not grow with the ranks."""

    def __init__(self, make: Callable[[int], Any], ranks: int) -> None:
        self._make, self._ranks = make, range(ranks)

    def __len__(self) -> int:
        return len(self._ranks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._make(rank) for rank in self._ranks[index]]
        return self._make(self._ranks[index])
