"""What a replay runs: a bundle's settings and cases, changed by the user's flags."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from comm_ops.cases.custom import validate_case
from comm_ops.cases.made_inputs import fingerprint
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import UsageError, unknown_name
from comm_ops.options import BUILTIN_IMPLS, REPLAYING, RunOptions, split_impl
from comm_ops.replay.bundle import Bundle, Failure

CASES = "cases"
"""The key of `RunOptions.extra` that holds the cases, as JSON."""


def replay_options(
    bundle: Bundle, path: Path, flags: Mapping[str, Any], *, case_id: str | None, alone: bool
) -> RunOptions:
    """`flags` are run options by name; those that are None keep the bundle's value."""
    failure = _choose_failure(bundle, case_id)
    cases = bundle.cases[: failure.position + 1]
    values = dataclasses.asdict(bundle.settings)
    if alone:
        cases = [failure.run or cases[-1]]
        values.update({"repeat": 1, "schedules": 1} if failure.run else {})
    given = {name: value for name, value in flags.items() if value is not None}
    if given.get("device", values["device"]) != values["device"]:
        # The chip carries over, so that sim stands in for the card. The rest belongs to a device.
        values.update(vendor_name=None, cores=None, asan=False)
        values.update({"soc": None} if given["device"] == "cpu" else {})
    if "soc" in given:
        values["cores"] = None
    if "schedule_seed" in given:
        cases = [dataclasses.replace(case, schedule=given["schedule_seed"]) for case in cases]
    given["sanitize"] = values["sanitize"] and given.get("sanitize", True)
    extra = {REPLAYING: str(path), CASES: [case.to_json() for case in cases]}
    options = RunOptions.from_json({**values, **given, "extra": extra})
    _require_sources(options, given)
    operator = find_operator(options.op, options.project)
    for case in cases:
        try:
            validate_case(operator, case)
        except UsageError as problem:
            raise UsageError(f"{path} no longer fits the operator: {problem}") from None
    # A failed run has a seed of its own; a planned case stands for all of its repeats.
    repeat = 1 if alone and failure.run else bundle.settings.repeat
    for case in cases:
        if fingerprint(operator, case, bundle.world_size, repeat) != case.made:
            raise UsageError(
                f"{path} cannot be replayed: make_inputs in the golden, or a choose function in "
                f"op.py, now makes other data for {case.id}. Restore it, or run the case with "
                f"today's data: comm-ops run {options.op} --case {case.id}"
            )
    return options


def _choose_failure(bundle: Bundle, case_id: str | None) -> Failure:
    by_id = {bundle.cases[failure.position].id: failure for failure in bundle.failures}
    if case_id is not None and case_id not in by_id:
        raise UsageError(unknown_name("failed case", case_id, by_id))
    return bundle.failures[0] if case_id is None else by_id[case_id]


def _require_sources(options: RunOptions, given: Mapping[str, Any]) -> None:
    """A bundle from another machine names folders that may be elsewhere here."""
    impl_file = None if options.impl in BUILTIN_IMPLS else split_impl(options.impl)[0]
    for flag, recorded in (("project", options.project), ("impl", impl_file)):
        if recorded and flag not in given and not os.path.exists(recorded):
            raise UsageError(
                f"the failing run used {recorded}, which is not here; say where it is with --{flag}"
            )
