"""HCCL_BUFFSIZE: making it as large as the cases need, or saying that it is not."""

import os

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.selection import runs_kernel
from comm_ops.declaration import Operator
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions

VARIABLE = "HCCL_BUFFSIZE"
DEFAULT_MEBIBYTES = 200


def provide_window(
    operator: Operator, cases: list[Case], options: RunOptions, world_size: int
) -> list[str]:
    """Call it before any communicator is made. Returns the notes for the summary."""
    needs = {case.id: _needed_mebibytes(operator, case, options, world_size) for case in cases}
    largest = max(needs, key=needs.__getitem__, default="")
    needed, configured = needs.get(largest, 0), os.environ.get(VARIABLE, "").strip()
    if not configured and needed > DEFAULT_MEBIBYTES:
        os.environ[VARIABLE] = str(needed)
        return [f"{VARIABLE} was set to {needed} MB, which case {largest} needs"]
    # The communicator itself refuses a value that is no number.
    if configured.isdecimal() and int(configured) < needed:
        raise UsageError(
            f"case {largest} needs {VARIABLE} of at least {needed} MB, but it is set to "
            f"{configured}. Raise it, or unset it and comm-ops sets it"
        )
    return []


def _needed_mebibytes(operator: Operator, case: Case, options: RunOptions, world_size: int) -> int:
    device, soc = options.device, options.soc
    needs = [
        step.on(rank).window_bytes(device, soc)
        for members in case.groups(world_size)
        for step in calls_of(operator, case, members, device, soc)[0].steps
        if runs_kernel(step.operator, operator, options.impl, device)
        for rank in step.distinct_ranks
    ]
    return -(-max(needs, default=0) // 2**20)
