"""The bytes and bandwidths that nccl-tests would give for a call."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import Call
from comm_ops.cases.hand_over import partly_filled_inputs
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import DTYPES


@dataclass(frozen=True)
class Traffic:
    count: int
    size: int
    bus_bytes: float


def traffic_of(steps: Iterable[Call], elements: Iterable[Iterable[int]]) -> Traffic:
    """`elements` has each step's `message_elements` by rank. Their mean counts."""
    count, size, bus_bytes = 0, 0, 0.0
    pairs = list(zip(steps, map(list, elements), strict=True))
    for step, by_rank in [pair for pair in pairs if pair[0].operator.communicates] or pairs[-1:]:
        mean = math.ceil(sum(by_rank) / len(by_rank))
        nbytes = DTYPES[step.on(0).row.tensors[_carried(step, 0)]].nbytes(mean)
        count, size = count + mean, size + nbytes
        bus_bytes += nbytes * bus_factor(step.operator, len(step.members))
    return Traffic(count, size, bus_bytes)


def message_elements(step: Call, rank: int) -> int:
    """The whole array of the collective: what is gathered, or what one rank contributes."""
    operator, name = step.operator, _carried(step, rank)
    shape = next(each for each in operator.tensors if each.name == name).shape_at(
        step.on(rank).sizes
    )
    if (rows := filled_rows(step, rank).get(name)) is not None:
        shape = (rows, *shape[1:])
    return math.prod(shape) * (len(step.members) if operator.collective == "reduce_scatter" else 1)


def bus_factor(operator: Operator, ranks: int) -> float:
    """busbw over algbw: the share of the array that crosses one rank's link."""
    if operator.collective is None:
        return 1.0
    return (2 if operator.collective == "all_reduce" else 1) * (ranks - 1) / ranks


@functools.lru_cache(maxsize=16)
def filled_rows(step: Call, rank: int) -> dict[str, int]:
    """For each tensor that has room to spare, how many rows the data fills, as the golden says."""
    rows = {}
    for name, source in partly_filled_inputs(step, rank).items():
        earlier = step.root.steps[: step.root.steps.index(step)]
        found = (filled_rows(each, rank).get(source) for each in reversed(earlier))
        if (count := next((each for each in found if each is not None), None)) is not None:
            rows[name] = count
    if outputs := [each for each in step.on(rank).judged if each.partly_filled]:
        call = step.root.judged_as(step)
        golden = Evaluation(call, Block(call.on(rank).sizes, {}), rank)
        for output in outputs:
            values = golden.expected[output.name]
            defined = np.broadcast_to(golden.defined(output), values.shape)
            used = np.flatnonzero(defined.any(axis=tuple(range(1, values.ndim))))
            short = golden.is_short(output)
            rows[output.name] = len(values) if short else int(used.max(initial=-1)) + 1
    return rows


def _carried(step: Call, rank: int) -> str:
    """The tensor whose rows travel. An optional one stands for them even if it is left out."""
    outputs = step.operator.outputs
    names = [*partly_filled_inputs(step, rank)]
    names += [each.name for each in outputs if each.partly_filled]
    names += [each.name for each in outputs if each.moved]
    return [*names, outputs[0].name][0]
