"""A suite's nodes: one for each device, rank count and case."""

import dataclasses
import functools
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from comm_ops.cases.case import PAST_OFFSET, Case
from comm_ops.cases.selection import select_cases
from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import bundled_root, find_operator
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.declaration.operator import DEVICES
from comm_ops.devices import choose_device, choose_soc
from comm_ops.errors import UsageError, unknown_name
from comm_ops.options import BUILTIN_IMPLS, RunOptions, read_settings
from comm_ops.pytest_plugin.suite import Suite

_SET_BY_THE_PLUGIN = {"op", "device", "report", "junit", "html", "accept_findings", "extra"}


@dataclass(frozen=True)
class Choices:
    """What pytest's command line asked for."""

    devices: Sequence[str] | None
    nproc: int | None
    soc: str | None
    launcher: str | None
    strict: bool = False


@dataclass(frozen=True, eq=False)
class Batch:
    """The settings of a job, which all its nodes share."""

    options: RunOptions
    nproc: int
    launcher: str | None
    missing: str | None
    """Why the device is not here."""

    @functools.cached_property
    def key(self) -> str:
        return json.dumps([self.options.to_json(), self.nproc])


@dataclass(frozen=True)
class Node:
    batch: Batch
    case_id: str


def nodes_of(suite: Suite, folder: Path, chosen: Choices) -> Iterator[Any]:
    """The pytest parameters of a suite that a test file in `folder` declared."""
    base = _run_options(suite, folder, chosen)
    operator = find_operator(suite.op, base.project)
    offered = _devices(suite, operator, base.impl)
    for device in dict.fromkeys(chosen.devices or offered):
        if device not in offered:
            reason = f"these tests of {suite.op} are for {', '.join(offered)}, not {device}"
            yield pytest.param(None, id=device, marks=pytest.mark.skip(reason=reason))
            continue
        options = dataclasses.replace(
            base, device=device, soc=None if device == "cpu" else base.soc
        )
        missing = _why_missing(operator, options)
        counts = _rank_counts(suite, operator, chosen)
        if missing and not chosen.devices:
            several = [pytest.mark.multidevice] if max(counts) > 1 else []
            yield pytest.param(None, id=device, marks=[pytest.mark.skip(reason=missing), *several])
            continue
        for nproc, is_soak in counts.items():
            batch = Batch(options, nproc, chosen.launcher, missing)
            # A card decides its own chip, and with it the limits that get cases.
            soc = options.soc if missing or device != "npu" else choose_soc(device, options)
            cases = select_cases(operator, dataclasses.replace(options, soc=soc), device, nproc)
            quick = set() if is_soak else _sampled(cases, suite.sample.get(device))
            shared = [pytest.mark.multidevice] if nproc > 1 else []
            for case in cases:
                yield pytest.param(
                    Node(batch, case.id),
                    id=f"{device}-{nproc}ranks-{case.id}",
                    marks=shared if case.id in quick else [*shared, pytest.mark.soak],
                )


def _run_options(suite: Suite, folder: Path, chosen: Choices) -> RunOptions:
    known = {each.name for each in dataclasses.fields(RunOptions)} - _SET_BY_THE_PLUGIN
    for name in suite.options.keys() - known:
        raise UsageError(unknown_name("option", name, known))
    values = {"op": suite.op, "level": "all", "project": _project_of(folder), **suite.options}
    values["soc"] = chosen.soc or values.get("soc")
    values["strict"] = chosen.strict or values.get("strict")
    for name in ("project", "cases", "impl"):
        if values.get(name) and not (name == "impl" and values[name] in BUILTIN_IMPLS):
            values[name] = str(folder / values[name])
    return RunOptions.from_json(read_settings(values))


def _project_of(folder: Path) -> str | None:
    roots = (up for up in (folder, *folder.parents) if (up / "experimental").is_dir())
    root = next(roots, None)
    # Naming our own checkout as a project would hide the packages installed from it.
    return None if root is None or root.resolve() == bundled_root() else str(root)


def _devices(suite: Suite, operator: Operator, impl: str) -> list[str]:
    for device in {*(suite.devices or ()), *suite.sample} - set(DEVICES):
        raise UsageError(unknown_name("device", device, DEVICES))
    in_python = impl not in ("aclnn", "torch")
    has_kernel = {
        "cpu": in_python or operator.has_cpu_kernel,
        "sim": not in_python and operator.runs_on_sim,
        "npu": in_python or operator.has_ascendc or operator.builtin,
    }
    devices = list(suite.devices or filter(has_kernel.get, has_kernel))
    if not devices:
        raise UsageError(f"{operator.name} has no op_kernel/, op_cpu/ or direct=; give devices=")
    return devices


def _why_missing(operator: Operator, options: RunOptions) -> str | None:
    """Only a card can be missing. Trouble on cpu or sim is a failure, which the job reports."""
    if options.device == "npu":
        try:
            choose_device(operator, options)
        except UsageError as problem:
            return str(problem)
    return None


def _rank_counts(suite: Suite, operator: Operator, chosen: Choices) -> dict[int, bool]:
    """Each rank count, and whether it is a soak."""
    usual = suite.ranks or (2 if operator.communicates else 1,)
    counts = {**dict.fromkeys(suite.soak_ranks, True), **dict.fromkeys(usual, False)}
    if chosen.nproc is not None:
        counts = {chosen.nproc: False}
    for count in counts:
        if not 1 <= count <= MAX_RANKS:
            raise UsageError(f"the rank count must be 1 to {MAX_RANKS}, not {count}")
    return dict(sorted(counts.items()))


def _is_opted_into(case: Case) -> bool:
    return case.sequence == "wrapping" or case.edge.startswith(PAST_OFFSET)


def _sampled(cases: list[Case], most: int | None) -> set[str]:
    """All of L0 and L2, and `most` cases of L1 that between them vary as much as they can."""
    # What the test file opted into is no part of the sample, and a planned skip costs nothing.
    kept = {c.id for c in cases if c.level != "l1" or c.excuse or _is_opted_into(c)}
    matrix = [case for case in cases if case.id not in kept]
    if most is None or most >= len(matrix):
        return {case.id for case in cases}
    random.Random(0).shuffle(matrix)
    traits = {
        case.id: {case.shape, case.dtype, case.data, case.layout, case.sequence, case.split}
        | {("cores", case.cores), ("edge", bool(case.edge))}
        for case in matrix
    }
    chosen, seen = kept, set[object]()
    for _ in range(most):
        best = max(traits, key=lambda case_id: len(traits[case_id] - seen))
        chosen.add(best)
        seen |= traits.pop(best)
    return chosen
