"""The ranks' task: put the MoE faults and variants through the harness, all in one job."""

import json
import re
from pathlib import Path

import torch
from support.planted_moe import faults, variants  # noqa: F401 (they fill the catalog)
from support.planted_moe.catalog import COMBINE, CORRECT, DISPATCH, FAULTS

from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject
from comm_ops.harness.torch_caller import TorchCaller
from comm_ops.options import RunOptions
from comm_ops.records import to_json


def run_planted(options, group, progress):
    """Each variant runs every n-th of its cases, and starts at another case than the one before."""
    torch.set_num_threads(1)
    outcomes, stride = {}, options.extra["stride"]
    for number, (name, planted) in enumerate((FAULTS | CORRECT).items()):
        operator = find_operator(planted.op)
        settled = RunOptions(op=planted.op, impl="planted.py", device="cpu", level="all")
        cases = select_cases(operator, settled, "cpu", group.size)
        cases = [case for case in cases if re.search(planted.cases, case.id) and not case.invalid]
        if name in CORRECT:
            # Side by side, the quantised cases cannot all fall between two strides.
            cases.sort(key=lambda case: "quant_mode" in case.attributes)
            cases = cases[number % stride :: stride]
        session = Session(operator, _subject(planted), settled, group, progress)
        outcome = outcomes[name] = {"passed": [], "ranks": []}
        for case in cases:
            ranks = group.all_gather(to_json(session.run(case)))
            if any(rank["verdict"] != "pass" for rank in ranks):
                outcome.update(case=case.id, ranks=ranks)
                break
            outcome["passed"].append(case.id)
    if group.rank == 0:
        Path(options.extra["outcomes"]).write_text(json.dumps(outcomes))


def _subject(planted):
    dispatch = Subject(TorchCaller(planted.dispatch(), "cpu"))
    if planted.op != COMBINE:
        return dispatch
    return Subject(TorchCaller(planted.combine(), "cpu"), earlier={DISPATCH: dispatch})
