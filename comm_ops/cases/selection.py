"""The cases that a run's options ask for."""

import dataclasses
import difflib
from collections.abc import Iterator

from comm_ops.cases import levels
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import VARIED, Case
from comm_ops.cases.core_counts import other_core_cases
from comm_ops.cases.custom import validate_case
from comm_ops.cases.dtype_choice import follows_a_scalar, has_dtype, in_row, rows_named
from comm_ops.cases.edges import Edges
from comm_ops.cases.listed import listed_cases
from comm_ops.cases.offsets import offset_cases
from comm_ops.cases.past_edges import past_edge_cases
from comm_ops.cases.search import Search
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.cases.skipping import runs_kernel, skip_reason
from comm_ops.cases.table import read_case_table
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.shapes import Shape
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions

__all__ = ["runs_kernel", "select_cases", "skip_reason"]


def select_cases(
    operator: Operator, options: RunOptions, device: str, world_size: int
) -> list[Case]:
    """The cases in the order they run, those that will skip included."""
    soc = options.soc or DEFAULT_SOC
    if options.cases:
        cases = _table_cases(operator, options, None if device == "cpu" else soc)
    else:
        cases = _builtin_cases(operator, options, device, world_size)
        for others in _cases_of_other_runs(operator, options, device, world_size, cases):
            known = {case.id for case in cases}
            cases += [case for case in others if case.id not in known]
    if options.case_ids:
        cases = _named(cases, options.case_ids)
    return [
        dataclasses.replace(case, seed=options.seed, schedule=options.schedule_seed)
        for case in cases
    ]


def _cases_of_other_runs(
    operator: Operator, options: RunOptions, device: str, world_size: int, cases: list[Case]
) -> Iterator[list[Case]]:
    """An id needs no flag beside it, and may be one of another device. `cases` grows meanwhile."""
    opted = dataclasses.replace(options, cores=None, wrap_counters=True, large=not options.shape)
    runs = [(opted, device)]
    if follows_a_scalar(whole_of(operator)):
        runs.append((dataclasses.replace(opted, dtype=None), device))
    # Edges take the dtypes in turn, so a run with --dtype has some that the whole run lacks.
    for dtype in () if options.dtype else operator.dtypes:
        if any(f"_{DTYPES[dtype].short}_" in case_id for case_id in options.case_ids):
            runs.append((dataclasses.replace(opted, dtype=dtype), device))
    for other, soc in [("cpu", None), *((each, soc) for each in ("sim", "npu") for soc in SOCS)]:
        runs.append((dataclasses.replace(opted, impl="aclnn", soc=soc), other))
    for settings, other in runs:
        if set(options.case_ids) <= {case.id for case in cases}:
            return
        yield _builtin_cases(operator, settings, other, world_size)


def _table_cases(operator: Operator, options: RunOptions, soc: str | None) -> list[Case]:
    if options.shape is not None or options.dtype is not None:
        raise UsageError(
            "--cases gives each shape and dtype, so it cannot go with --shape or --dtype"
        )
    if options.large or options.wrap_counters:
        raise UsageError(
            "--cases replaces the built-in cases, so it cannot go with --large or --wrap-counters"
        )
    assert options.cases
    return read_case_table(options.cases, operator, project=options.project, soc=soc)


def _builtin_cases(
    operator: Operator, options: RunOptions, device: str, world_size: int
) -> list[Case]:
    if options.large and options.shape is not None:
        raise UsageError("--large chooses its own shapes, so it cannot go with --shape")
    soc, whole = options.soc or DEFAULT_SOC, whole_of(operator)
    limits = operator.limits_on(device, soc)
    supported = [
        dtype
        for dtype in operator.dtypes
        if all(each.dtypes is None or dtype in each.dtypes for each in limits)
    ]
    dtype = options.dtype or (supported or operator.dtypes)[0]
    gate = _gate_cases(whole, options.shape, dtype, world_size)
    if options.dtype and follows_a_scalar(whole) and (rows := rows_named(whole, options.dtype)):
        gate = list(dict.fromkeys(in_row(whole, case, rows[0]) for case in gate))
    valid = gate[0]
    validate_case(operator, dataclasses.replace(valid, ranks=world_size))
    if options.shape is not None:
        without_optional = any(each.absent for each in limits) and not operator.scenarios
        gate = gate[-1:] if without_optional else gate[:1]
        for step in calls_of(operator, gate[0], tuple(range(world_size)))[0].steps:
            step.on(0)

    # An id names its level, so `--case` needs no `--level`.
    wanted = {options.level} | {case_id[:2] for case_id in options.case_ids}
    search = Search(operator, options.impl, device, None if device == "cpu" else soc, world_size)
    cases = gate if wanted & {"l0", "all"} else []
    if wanted & {"l1", "all"}:
        cases += _accuracy_cases(search, options)
    if wanted & {"l2", "all"}:
        cases += levels.refusal_cases(operator, valid, world_size)
        if options.impl == "aclnn":
            cases += past_edge_cases(search, _without_barred(search, valid))
    return list({case.id: case for case in (*cases, *_opted_cases(search, options))}.values())


def _accuracy_cases(search: Search, options: RunOptions) -> list[Case]:
    whole = whole_of(search.operator)
    matrix = levels.accuracy_cases(search.operator, search.ranks, options.shape)
    plain = _plain_cases(search, options)
    edges = Edges(search, plain, matrix)
    gate = levels.plain_cases(search.operator, search.ranks, options.shape)[0]
    cases = [c for c in (*matrix, *edges.of_rows(gate)) if has_dtype(whole, c, options.dtype)]
    cases += edges.of_sizes(options.large) if options.shape is None else []
    attributes = edges.of_attributes(options.large)
    cases += [case for case in attributes if options.shape in (None, case.shape)]
    if search.device == "sim" and options.cores is None:
        cases += other_core_cases(search, plain, cases)
    return cases


def _opted_cases(search: Search, options: RunOptions) -> list[Case]:
    if not options.large and not options.wrap_counters:
        return []
    plain, cases = _plain_cases(search, options), []
    if options.wrap_counters:
        runnable = [case for case in plain if not search.objection(case)] or plain
        cases += [dataclasses.replace(c, data=VARIED, sequence="wrapping") for c in runnable[:1]]
    return cases + (offset_cases(search, plain) if options.large else [])


def _plain_cases(search: Search, options: RunOptions) -> list[Case]:
    whole = whole_of(search.operator)
    every = levels.plain_cases(search.operator, search.ranks, options.shape)
    plain = [case for case in every if has_dtype(whole, case, options.dtype)]
    rows = rows_named(whole, options.dtype) if options.dtype and not plain else []
    return plain or [in_row(whole, every[0], row) for row in rows]


def _without_barred(search: Search, case: Case) -> Case:
    barred = {name for _, limits in search.limits() for name in limits.absent}
    barred &= {each.name for each in whole_of(search.operator).inputs if each.optional}
    return dataclasses.replace(case, absent=tuple(sorted({*case.absent, *barred})))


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
