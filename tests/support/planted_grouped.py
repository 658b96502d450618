"""The ranks' task: the grouped operators' unfused forms, as they are and with planted faults."""

import dataclasses
import json
from pathlib import Path

import torch

from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject
from comm_ops.harness.torch_caller import TorchCaller
from comm_ops.operators.torch_grouped import expert_order

NAMES = OUT, BACK = "allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv"


def orders_rows_by_rank(unfused, x, weight, *local, **keywords):
    if "permute_out_flag" not in keywords:
        order = expert_order(keywords["send_counts"], len(weight))
        return unfused(x[order], weight, *local, **keywords)
    y, *others = unfused(x, weight, *local, **keywords)
    return y[expert_order(keywords["recv_counts"], len(weight)).argsort()], *others


def takes_another_experts_weight(unfused, x, weight, *local, **keywords):
    return unfused(x, weight[[*range(len(weight) - 1), 0]], *local, **keywords)


def swaps_two_experts_counts(unfused, x, weight, *local, **keywords):
    for name in ("send_counts", "recv_counts"):
        table = torch.tensor(keywords[name]).view(-1, len(weight))
        keywords[name] = table[:, [1, 0, *range(2, len(weight))]].flatten().tolist()
    return unfused(x, weight, *local, **keywords)


def ignores_the_flag_of_square_weights(unfused, x, weight, *local, **keywords):
    keywords["trans_gmm_weight"] &= weight.shape[1] != weight.shape[2]
    return unfused(x, weight, *local, **keywords)


def ignores_the_flag_of_a_square_local_weight(unfused, x, weight, mm_x, mm_weight, **keywords):
    keywords["trans_mm_weight"] &= mm_weight.shape[0] != mm_weight.shape[1]
    return unfused(x, weight, mm_x, mm_weight, **keywords)


# With part of the id of the case that must catch each.
FAULTS = {
    orders_rows_by_rank: "l0_",
    takes_another_experts_weight: "l0_",
    swaps_two_experts_counts: "l0_",
    ignores_the_flag_of_square_weights: "_24x8x8x2_",
    ignores_the_flag_of_a_square_local_weight: "_24x16x18x2_",
}


def run_planted(options, group, progress):
    torch.set_num_threads(1)
    verdicts = {}
    for name in NAMES:
        operator = find_operator(name)
        settled = dataclasses.replace(options, op=name, impl="unfused", device="cpu", level="all")
        cases = [c for c in select_cases(operator, settled, "cpu", group.size) if not c.invalid]
        unfused = load_unfused(operator)
        runs = {"unfused": (unfused, cases[:: options.extra["stride"]])}
        for fault, part in FAULTS.items():
            runs[fault.__name__] = _planted(fault, unfused), [c for c in cases if part in c.id][:1]
        for label, (function, chosen) in runs.items():
            subject = Subject(TorchCaller(function, "cpu"))
            session = Session(operator, subject, settled, group, progress)
            verdicts[f"{name} {label}"] = {
                case.id: group.all_gather(session.run(case).verdict) for case in chosen
            }
    if group.rank == 0:
        Path(options.extra["outcomes"]).write_text(json.dumps(verdicts))


def _planted(fault, unfused):
    return lambda *inputs, **keywords: fault(unfused, *inputs, **keywords)
