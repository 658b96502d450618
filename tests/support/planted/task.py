"""The ranks' task: put everything planted through the harness, all in one job."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import torch
from support.planted import gather, matmul, native  # noqa: F401 (they fill the catalog)
from support.planted.catalog import CORRECT, FAULTS

from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.selection import select_cases
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.checking.reference import Reference
from comm_ops.declaration import find_operator
from comm_ops.harness import trial
from comm_ops.harness.caller import inputs_for
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject, find_kernel, load_subject
from comm_ops.harness.torch_caller import TorchCaller
from comm_ops.options import RunOptions
from comm_ops.records import to_json

# A right float16 reduction fails the usual 1e-3, so it gets tolerances that the right ones pass.
ELEMENTWISE_TOLERANCES = {"rtol": 1e-3, "atol": 1e-3}
REDUCTION_TOLERANCES = {"rtol": 1e-2, "atol": 0.5}


def run_planted(options, group, progress):
    torch.set_num_threads(1)
    compiled = RunOptions(
        op=native.OPERATOR, project=str(native.PROJECT), device="cpu", level="all"
    )
    operator = find_operator(compiled.op, compiled.project)
    with progress.unhurried("building"):
        provider = find_kernel(operator, compiled, "cpu")
    kernel = load_subject(operator, provider, compiled, group, progress)
    stage_one = kernel.caller.entry.stage_one

    def fresh_subject(planted):
        if planted.op != native.OPERATOR:
            return Subject(TorchCaller(planted.make(), "cpu"))
        os.environ["PLANTED_FAULT"] = planted.name
        around = planted.make()
        kernel.caller.entry.stage_one = lambda values, communicator: around(
            lambda given: stage_one(given, communicator), values
        )
        return kernel

    outcomes = {}
    for planted in (*FAULTS.values(), *CORRECT.values()):
        # On a loaded machine, a rank must be later than usual for a race to be certain.
        trial.LATE_SECONDS = 0.3 if planted.finding else 0.01
        impl = "aclnn" if planted.op == native.OPERATOR else "planted.py:function"
        settled = dataclasses.replace(compiled, op=planted.op, impl=impl)
        operator = find_operator(planted.op, native.PROJECT)
        passes = _passes_allclose(fresh_subject(planted).caller, operator, group)
        outcome = outcomes[planted.name] = {"allclose": all(group.all_gather(passes))}
        cases = [
            c for c in select_cases(operator, settled, "cpu", group.size) if planted.cases in c.id
        ]
        if not planted.cases:
            cases = [case for case in cases if not case.invalid][:: options.extra["stride"]]
        session = Session(operator, fresh_subject(planted), settled, group, progress)
        for count, case in enumerate(cases, 1):
            ranks = group.all_gather(to_json(session.run(case)))
            outcome.update(ran=count, case=case.id, ranks=ranks)
            if any(rank["verdict"] == "fail" for rank in ranks):
                break
    if group.rank == 0:
        Path(options.extra["outcomes"]).write_text(json.dumps(outcomes))


def _passes_allclose(caller, operator, group):
    """The usual test: one call at the sample shape, in float16, with uniform data."""
    shape = ShapeMaker(operator, [group.size]).sample()
    case = Case(op=operator.name, level="l0", shape=shape, dtype="float16")
    (call,) = calls_of(operator, case, group.members)
    caller.connect(group)
    invocation = caller.prepare(call, inputs_for(caller, call, group.rank), 0)
    invocation.stage()
    invocation.launch()
    caller.synchronize()
    # Such a test converts whatever comes back, so it never sees a wrong dtype.
    outputs = invocation.observe().outputs
    expected = Reference(call, Block(call.sizes, {}), group.rank).expected
    tolerances = REDUCTION_TOLERANCES if len(call.shape) > 2 else ELEMENTWISE_TOLERANCES
    return all(np.allclose(outputs[name], expected[name], **tolerances) for name in outputs)
