"""The task of a replay's ranks."""

from comm_ops.cases.case import Case
from comm_ops.cases.selection import skip_reason
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.devices import choose_device, choose_soc
from comm_ops.errors import UsageError
from comm_ops.harness.conditions import other_cores
from comm_ops.harness.rank import run_cases
from comm_ops.options import RunOptions
from comm_ops.replay.request import CASES


def replay_rank(options: RunOptions, group: Group, progress: Progress) -> None:
    cases = [Case.from_json(case) for case in options.extra[CASES]]
    operator = find_operator(options.op, options.project)
    with progress.unhurried("looking for the device"):
        device = choose_device(operator, options)
        soc = choose_soc(device, options)
    # Otherwise the earlier cases alone would give a pass, as if the failure were gone.
    reason = skip_reason(operator, cases[-1], options.impl, device, soc, group.size)
    if reason := reason or other_cores(cases[-1], options):
        raise UsageError(f"{cases[-1].id} cannot be replayed here: {reason}")
    run_cases(cases, options, group, progress)
