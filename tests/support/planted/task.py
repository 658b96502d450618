"""The ranks' task: put every planted function through the harness, all in one job."""

import json
from pathlib import Path

import numpy as np
import torch

from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.selection import select_cases
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.checking.reference import Reference
from comm_ops.declaration import find_operator
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject
from comm_ops.harness.torch_caller import TorchCaller
from comm_ops.options import RunOptions
from comm_ops.records import to_json
from support.planted import gather, matmul  # noqa: F401 (they fill the catalog)
from support.planted.catalog import CORRECT, FAULTS

# A right float16 reduction fails the usual 1e-3, so it gets tolerances that the right ones pass.
ELEMENTWISE_TOLERANCES = {"rtol": 1e-3, "atol": 1e-3}
REDUCTION_TOLERANCES = {"rtol": 1e-2, "atol": 0.5}


def run_planted(options, group, progress):
    torch.set_num_threads(1)
    group.torch_group("gloo")
    outcomes = {}
    for planted in (*FAULTS.values(), *CORRECT.values()):
        operator = find_operator(planted.op)
        settled = RunOptions(op=planted.op, impl="planted.py:function", device="cpu", level="all")
        cases = select_cases(operator, settled, "cpu", group.size)
        cases = [case for case in cases if planted.cases in case.id and not case.invalid]
        if planted.finding is None:
            cases = cases[:: options.extra["stride"]]
        session = Session(
            operator, Subject(TorchCaller(planted.make(), "cpu")), settled, group, progress
        )
        outcome = {"allclose": all(group.all_gather(_passes_allclose(planted, operator, group)))}
        for count, case in enumerate(cases, 1):
            ranks = group.all_gather(to_json(session.run(case)))
            outcome.update(ran=count, case=case.id, ranks=ranks)
            if any(rank["verdict"] == "fail" for rank in ranks):
                break
        outcomes[planted.name] = outcome
    if group.rank == 0:
        Path(options.extra["outcomes"]).write_text(json.dumps(outcomes))


def _passes_allclose(planted, operator, group):
    """The usual test: one call at the sample shape, in float16, with uniform data."""
    shape = ShapeMaker(operator, [group.size]).sample()
    case = Case(op=operator.name, level="l0", shape=shape, dtype="float16")
    (call,) = calls_of(operator, case, group.members)
    caller = TorchCaller(planted.make(), "cpu")
    inputs = caller.inputs_of(call, group.rank).values()
    function, process_group = caller.function, group.torch_group("gloo")
    outputs = function(*map(torch.from_numpy, inputs), group=process_group, **call.attributes)
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    outputs = [each.wait() if hasattr(each, "wait") else each for each in outputs]
    expected = Reference(call, Block(call.sizes, {}), group.rank).expected.values()
    tolerances = REDUCTION_TOLERANCES if len(call.shape) > 2 else ELEMENTWISE_TOLERANCES
    pairs = zip(outputs, expected, strict=True)
    return all(
        np.allclose(actual.double().numpy(), golden, **tolerances) for actual, golden in pairs
    )
