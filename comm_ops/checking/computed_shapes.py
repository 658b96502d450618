"""Outputs whose shape the operator computes: it must hold just the elements that the golden has."""

import math
from collections.abc import Mapping

import numpy as np

from comm_ops.cases.blocks import blocks_of
from comm_ops.cases.calls import Call
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration import Output
from comm_ops.declaration.shapes import Shape
from comm_ops.results import Problem


def wrong_shapes(call: Call, rank: int, computed: Mapping[str, Shape]) -> list[Problem]:
    problems = []
    for output in (each for each in call.on(rank).judged if each.name in computed):
        shape, wanted = computed[output.name], _wanted(call, rank, output)
        if wanted in (shape, math.prod(shape)):
            continue
        has = f"defines {wanted} elements" if isinstance(wanted, int) else f"has {wanted}"
        text = f"call {call.number} computed the shape {shape} for {output.name}"
        problems.append(Problem("outputs", f"{text}, but the golden {has}"))
    return problems


def _wanted(call: Call, rank: int, output: Output) -> Shape | int:
    """The golden's shape. Where it masks the unused room instead, only the count is known."""
    end = 0
    for block in blocks_of(call.operator, call.on(rank).sizes):
        golden = Evaluation(call, block, rank)
        expected = golden.expected[output.name]
        if output.partly_filled and output.name not in golden.undefined:
            return expected.shape
        defined = np.broadcast_to(golden.defined(output), expected.shape)
        if defined.any():
            end = max(end, int(golden.positions(output)[defined].max()) + 1)
    return end
