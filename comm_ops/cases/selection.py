"""The cases that a run's options ask for, and which of them a device must skip."""

import dataclasses
import difflib
import functools

from comm_ops.cases import levels
from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.custom import validate_case
from comm_ops.cases.listed import listed_cases
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.cases.table import read_case_table
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import steps_of, whole_of
from comm_ops.declaration.shapes import Shape
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import ShapeError, UsageError
from comm_ops.options import RunOptions


def select_cases(
    operator: Operator, options: RunOptions, device: str, world_size: int
) -> list[Case]:
    """The cases in the order they run, those that will skip included."""
    soc = options.soc or DEFAULT_SOC
    if options.cases:
        cases = _table_cases(operator, options, None if device == "cpu" else soc)
    else:
        cases = _builtin_cases(operator, options, device, world_size)
    if options.case_ids:
        cases = _named(cases, options.case_ids)
    return [
        dataclasses.replace(case, seed=options.seed, schedule=options.schedule_seed)
        for case in cases
    ]


@functools.lru_cache(maxsize=4096)
def skip_reason(
    operator: Operator, case: Case, impl: str, device: str, soc: str | None, world_size: int
) -> str | None:
    """Why the case cannot run here. It is the same on every rank."""
    if case.ranks not in (None, world_size):
        return f"the case is for {case.ranks} ranks, not {world_size}"
    if case.invalid and impl != "aclnn":
        return "L2 checks the C call's error codes, so it needs --impl aclnn"
    if case.other_form and impl != "aclnn":
        return "only the C call takes scalars and NULL outputs, so it needs --impl aclnn"
    if case.split != "whole" and world_size < 2:
        return "subgroups need at least 2 ranks"
    kernels = [
        device if runs_kernel(step, operator, impl, device) else None for step in steps_of(operator)
    ]
    try:
        for members in case.groups(world_size):
            calls = calls_of(operator, case, members, soc=soc)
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
    return step.has_cpu_kernel if device == "cpu" else step.builtin or step.has_ascendc


def _outside_limits(step: Call, soc: str | None) -> str | None:
    # A device's limits describe its kernel. They do not bind a function written in Python.
    place, case = step.device or "all", step.case
    for rank in step.distinct_ranks:
        if reason := step.on(rank).excluded(place, soc):
            return reason
    for limits in step.operator.limits_on(place, soc):
        if limits.contiguous and case.layout != "contiguous":
            return "inputs must be contiguous"
        if limits.dense and case.layout == "sliced":
            return "a view must have no gaps"
        if not case.invalid and (barred := sorted(set(limits.absent) - set(case.absent))):
            return f"{barred[0]} cannot be given"
    return None


def _table_cases(operator: Operator, options: RunOptions, soc: str | None) -> list[Case]:
    if options.shape is not None or options.dtype is not None:
        raise UsageError(
            "--cases gives each shape and dtype, so it cannot go with --shape or --dtype"
        )
    assert options.cases
    return read_case_table(options.cases, operator, project=options.project, soc=soc)


def _builtin_cases(
    operator: Operator, options: RunOptions, device: str, world_size: int
) -> list[Case]:
    limits = operator.limits_on(device, options.soc or DEFAULT_SOC)
    supported = [
        dtype
        for dtype in operator.dtypes
        if all(each.dtypes is None or dtype in each.dtypes for each in limits)
    ]
    dtype = options.dtype or (supported or operator.dtypes)[0]
    gate = _gate_cases(whole_of(operator), options.shape, dtype, world_size)
    valid = gate[0]
    validate_case(operator, dataclasses.replace(valid, ranks=world_size))
    if options.shape is not None:
        without_optional = any(each.absent for each in limits) and not operator.scenarios
        gate = gate[-1:] if without_optional else gate[:1]
        for step in calls_of(operator, gate[0], tuple(range(world_size)))[0].steps:
            step.on(0)

    # An id names its level, so `--case` needs no `--level`.
    wanted = {options.level} | {case_id[:2] for case_id in options.case_ids}
    cases = gate if wanted & {"l0", "all"} else []
    if wanted & {"l1", "all"}:
        matrix = levels.accuracy_cases(operator, world_size, options.shape)
        cases += [case for case in matrix if options.dtype in (None, case.dtype)]
    if wanted & {"l2", "all"}:
        cases += levels.refusal_cases(operator, valid, world_size)
    return cases


def _gate_cases(operator: Operator, shape: Shape | None, dtype: str, ranks: int) -> list[Case]:
    if operator.scenarios:
        listed = listed_cases(operator, ranks, "l0", shape)
        return list(dict.fromkeys(dataclasses.replace(case, dtype=dtype) for case in listed))
    shape = ShapeMaker(operator, [ranks]).sample() if shape is None else shape
    operator.sizes_of(shape, ranks)
    return levels.gate_cases(operator, shape, dtype)


def _named(cases: list[Case], case_ids: tuple[str, ...]) -> list[Case]:
    known = [case.id for case in cases]
    for case_id in case_ids:
        if case_id not in known:
            nearest = difflib.get_close_matches(case_id, known, n=1, cutoff=0.5)
            guess = f" Did you mean {nearest[0]}?" if nearest else ""
            raise UsageError(f"no case has the id {case_id!r} at this rank count.{guess}")
    return [case for case in cases if case.id in case_ids]
