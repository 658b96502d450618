"""The cases that a run's options ask for, and which of them a device must skip."""

import dataclasses
import difflib

from comm_ops.cases import levels
from comm_ops.cases.case import Case
from comm_ops.cases.custom import validate_case
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.cases.table import read_case_table
from comm_ops.declaration import Operator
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
    # A device's limits describe its kernel. They do not bind a function written in Python.
    place = device if impl in ("aclnn", "torch") else "all"
    for members in case.groups(world_size):
        try:
            sizes = operator.sizes_of(case.shape, len(members))
        except ShapeError as error:
            return str(error)
        if reason := operator.excludes(place, soc, case.dtype, sizes):
            return f"on {device}, {reason}"
    for limits in operator.limits_on(place, soc):
        if limits.contiguous and case.layout != "contiguous":
            return f"on {device}, inputs must be contiguous"
        if not case.invalid and (barred := sorted(set(limits.absent) - set(case.absent))):
            return f"on {device}, {barred[0]} cannot be given"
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
    shapes = ShapeMaker(operator, [world_size])
    shape = shapes.sample() if options.shape is None else options.shape
    limits = operator.limits_on(device, options.soc or DEFAULT_SOC)
    supported = [
        dtype
        for dtype in operator.dtypes
        if all(each.dtypes is None or dtype in each.dtypes for each in limits)
    ]
    dtype = options.dtype or (supported or operator.dtypes)[0]
    operator.sizes_of(shape, world_size)
    gate = levels.gate_cases(operator, shape, dtype)
    validate_case(operator, dataclasses.replace(gate[0], ranks=world_size))
    if options.shape is not None:
        gate = gate[-1:] if any(each.absent for each in limits) else gate[:1]

    # An id names its level, so `--case` needs no `--level`.
    wanted = {options.level} | {case_id[:2] for case_id in options.case_ids}
    cases = gate if wanted & {"l0", "all"} else []
    if wanted & {"l1", "all"}:
        matrix = levels.accuracy_cases(operator, world_size, options.shape)
        cases += [case for case in matrix if options.dtype in (None, case.dtype)]
    if wanted & {"l2", "all"}:
        cases += levels.refusal_cases(operator, shape, dtype, world_size)
    return cases


def _named(cases: list[Case], case_ids: tuple[str, ...]) -> list[Case]:
    known = [case.id for case in cases]
    for case_id in case_ids:
        if case_id not in known:
            nearest = difflib.get_close_matches(case_id, known, n=1, cutoff=0.5)
            guess = f" Did you mean {nearest[0]}?" if nearest else ""
            raise UsageError(f"no case has the id {case_id!r} at this rank count.{guess}")
    return [case for case in cases if case.id in case_ids]
