"""One job that runs many operators and faults, since starting a job costs more than they do."""

import functools
import json
import math
from pathlib import Path

import torch
from support.declared import functions

from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject
from comm_ops.harness.torch_caller import TorchCaller
from comm_ops.options import RunOptions
from comm_ops.records import to_json

PROJECT = Path(__file__).with_name("project")
LARGEST_SHAPE = 150_000


def run_all(options, group, progress):
    """For each "operator:fault", the ids that passed, and the first case that failed."""
    torch.set_num_threads(1)
    outcomes = {}
    for trial in options.extra["trials"]:
        name, functions.FAULT, *only = trial.split(":")
        operator = find_operator(name, PROJECT)
        settled = RunOptions(op=name, impl="functions.py", device="cpu", level="l1")
        caller = TorchCaller(None, "cpu")
        session = Session(operator, Subject(caller), settled, group, progress)
        outcome = outcomes[trial] = {"passed": [], "failed": None}
        cases = select_cases(operator, settled, "cpu", group.size)
        small = [case for case in cases if math.prod(case.shape) <= LARGEST_SHAPE]
        for case in _sampled([each for each in small if all(word in each.id for word in only)]):
            caller.function = _function(operator, case)
            ranks = group.all_gather(to_json(session.run(case)))
            if any(rank["verdict"] == "fail" for rank in ranks):
                outcome["failed"] = {"id": case.id, "ranks": ranks}
                break
            outcome["passed"] += [case.id] * (ranks[0]["verdict"] == "pass")
    if group.rank == 0:
        Path(options.extra["outcomes"]).write_text(json.dumps(outcomes))


def _sampled(cases):
    """Two shapes for each kind of case."""
    kinds = {}
    for case in cases:
        kinds.setdefault(case.id.split("_", 2)[2], []).append(case)
    return [case for alike in kinds.values() for case in dict.fromkeys((alike[0], alike[-1]))]


def _function(operator, case):
    function = getattr(functions, operator.name)
    if operator.name == "quantise":
        narrow = case.dtypes.get("y", "float8_e4m3fn")
        dtype = narrow if case.attributes.get("largest") == 448 else "int8"
        function = functools.partial(function, dtype=getattr(torch, dtype))
    if operator.communicates:
        return function
    return lambda *inputs, group, **attributes: function(*inputs, **attributes)
