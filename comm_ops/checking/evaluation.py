"""The golden of one rank for one block of a call, on the call's inputs or on others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import is_float
from comm_ops.cases.golden import Arrays, Inputs, run_golden
from comm_ops.cases.inputs import input_block
from comm_ops.declaration import Input, Output

Supply = Callable[[Input, int], np.ndarray]
"""Gives one rank's block of an input."""


class Evaluation:
    def __init__(self, call: Call, block: Block, rank: int, supply: Supply | None = None) -> None:
        self.call, self.block, self.rank = call, block, rank
        self.supply = supply or (lambda tensor, source: input_block(call, tensor, source, block))
        self.expected = self.golden(self.supply)

    def dtype(self, output: Output) -> str:
        return self.call.on(self.rank).tensors[output.name].dtype

    def is_exact(self, output: Output) -> bool:
        return bool(output.moved) or not is_float(self.dtype(output))

    def inputs(self, supply: Supply) -> Inputs:
        ranks = len(self.call.members)
        given = {
            each.name: _ByRank(functools.partial(supply, each), ranks) for each in self.call.inputs
        }
        return {tensor.name: given.get(tensor.name) for tensor in self.call.operator.inputs}

    def golden(self, supply: Supply) -> Arrays:
        call, inputs = self.call, self.inputs(supply)
        return run_golden(call.operator, inputs, self.rank, call.attributes, self.block.sizes)


class _ByRank(Sequence[np.ndarray]):
    """Makes a rank's array when it is asked for, so that memory does not grow with the ranks."""

    def __init__(self, make: Callable[[int], np.ndarray], ranks: int) -> None:
        self._make, self._ranks = make, range(ranks)

    def __len__(self) -> int:
        return len(self._ranks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._make(rank) for rank in self._ranks[index]]
        return self._make(self._ranks[index])
