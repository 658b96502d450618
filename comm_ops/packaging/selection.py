"""Turns the flags of a build into a device and the operators to build for it."""

from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cann_toolkit import find_toolkit
from comm_ops.build.operators import why_not_buildable
from comm_ops.declaration import Operator, find_operator, list_operators
from comm_ops.errors import UsageError


def choose_device(soc: str | None, device: str | None) -> str:
    if soc and device and (soc == "cpu") != (device == "cpu"):
        raise UsageError(f"--soc={soc} and --device={device} contradict each other")
    if soc == "cpu":
        return "cpu"
    return device or ("npu" if find_toolkit() else "sim")


def choose_operators(
    names: Sequence[str] | None, project: Path | None, devices: Sequence[str]
) -> dict[str, list[Operator]]:
    """By device. Each operator goes to the first of `devices` that it has sources for."""
    if names:
        operators = [find_operator(name, project) for name in dict.fromkeys(names)]
    else:
        operators = [each for each in list_operators(project) if project in (None, each.root)]
    chosen: dict[str, list[Operator]] = {}
    for operator in operators:
        device = next((each for each in devices if not why_not_buildable(operator, each)), None)
        if device:
            chosen.setdefault(device, []).append(operator)
        elif names:
            reason = why_not_buildable(operator, devices[0])
            hint = " Its CPU kernel builds with --soc=cpu." if operator.has_cpu_kernel else ""
            raise UsageError(f"cannot build {operator.name} for {devices[0]}: {reason}.{hint}")
    if not chosen:
        raise UsageError(f"no operator in {project or 'comm-ops'} can be built for {devices[0]}")
    return chosen


def unsupported_on_card(operator: Operator, soc: str) -> str | None:
    reasons = (limits.unsupported for limits in operator.limits_on("npu", soc))
    return next(filter(None, reasons), None)
