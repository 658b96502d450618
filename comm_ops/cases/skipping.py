"""Why a case cannot run on a device."""

import functools

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import LEAST_WINDOW, Case
from comm_ops.declaration import HostFunction, Operator
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS
from comm_ops.errors import ShapeError

# Its AICPU server keeps one context, and refuses another communicator while the first one lives.
_ONE_COMMUNICATOR = "on ascend910b, a process can give fused operators only one communicator"


@functools.lru_cache(maxsize=4096)
def skip_reason(
    operator: Operator, case: Case, impl: str, device: str, soc: str | None, world_size: int
) -> str | None:
    """Why the case cannot run here. It is the same on every rank."""
    if case.excuse:
        return case.excuse
    if case.ranks not in (None, world_size):
        return f"the case is for {case.ranks} ranks, not {world_size}"
    if case.invalid and impl != "aclnn":
        return "L2 checks the C call's error codes, so it needs --impl aclnn"
    if case.other_form and impl != "aclnn":
        return "only the C call takes scalars and NULL outputs, so it needs --impl aclnn"
    if case.split != "whole" and world_size < 2:
        return "subgroups need at least 2 ranks"
    if reason := _needs_the_simulator(operator, case, impl, device, soc):
        return reason
    kernels = [
        device if runs_kernel(step, operator, impl, device) else None for step in steps_of(operator)
    ]
    serves_one = "npu" in kernels and soc == "ascend910b" and operator.communicates
    if serves_one and case.split != "whole":
        return f"{_ONE_COMMUNICATOR}, and subgroups would need a second"
    try:
        for members in case.groups(world_size):
            calls = calls_of(operator, case, members, soc=soc)
            if serves_one and sum(map(bool, calls[0].group_parts().values())) > 1:
                return f"{_ONE_COMMUNICATOR}, and this call has a second group"
            if case.layout != "contiguous" and not calls[0].viewed:
                return f"no input can be such a view: {case.layout}"
            varies = case.uneven or (case.sequence == "resized" and not operator.is_basic)
            for call in calls if varies else calls[:1]:
                for step, kernel in zip(call.steps, kernels, strict=True):
                    if reason := _outside_limits(step.run_by(kernel), soc):
                        return f"on {device}, {reason}"
    except ShapeError as error:
        return str(error)
    return None


def runs_kernel(step: Operator, named: Operator, impl: str, device: str) -> bool:
    """Whether this step of the named operator's chain is a kernel, and not a Python function."""
    if impl in ("aclnn", "torch"):
        return True
    # FILE.py:FUNC replaces the named operator alone.
    if step is named or impl == "unfused" or impl.endswith(".py"):
        return False
    return step.has_cpu_kernel if device == "cpu" else step.builtin or step.runs_on_sim


def _needs_the_simulator(
    operator: Operator, case: Case, impl: str, device: str, soc: str | None
) -> str | None:
    if case.cores and device != "sim":
        return f"the case is for a simulated chip of {case.cores} cores, but the device is {device}"
    if case.cores and case.cores not in SOCS[soc or DEFAULT_SOC].models:
        return f"no model of {soc or DEFAULT_SOC} has {case.cores} vector cores"
    if case.sequence == "wrapping" and not operator.communicates:
        return f"{operator.name} has no communicator, so no window to keep a counter in"
    if case.sequence == "wrapping" and operator.direct:
        return "counters can be moved only in the windows of an operator with an OpDef"
    if case.sequence == "wrapping" and (device, impl) != ("sim", "aclnn"):
        return "a window's counters can be moved only with --device sim and --impl aclnn"
    if case.edge == LEAST_WINDOW and (device, impl) != ("sim", "aclnn"):
        return "one case can have a window of its own only with --device sim and --impl aclnn"
    return None


def _outside_limits(step: Call, soc: str | None) -> str | None:
    # A device's limits describe its kernel. They do not bind a function written in Python.
    place, case = step.device or "all", step.case
    for rank in step.distinct_ranks:
        if reason := step.on(rank).excluded(place, soc):
            return reason
    takes_pointers = place == "sim" and isinstance(step.operator.direct, HostFunction)
    if takes_pointers and case.layout not in ("contiguous", "offset"):
        return "a host function gets no strides, so inputs must be contiguous"
    for limits in step.operator.limits_on(place, soc):
        if limits.contiguous and case.layout != "contiguous":
            return "inputs must be contiguous"
        if limits.dense and case.layout == "sliced":
            return "a view must have no gaps"
        if not case.invalid and (barred := sorted(set(limits.absent) - set(case.absent))):
            return f"{barred[0]} cannot be given"
    return None
