"""The replay bundle: a JSON file with a job's cases up to its last failure, and its settings.

It holds no tensors, since inputs follow from a case, and no code, since a replay is there to try
the code as it is now.
"""

import dataclasses
import hashlib
import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from comm_ops import __version__, records
from comm_ops.cases.case import LATEST_DATA_VERSION, Case
from comm_ops.cases.inputs import DATA_VERSION
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically
from comm_ops.options import BUILTIN_IMPLS, REPLAYING, RunOptions, read_settings
from comm_ops.results import CaseResult, JobResult

VERSION = 1
_VERSION_KEY = "comm_ops_replay"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The run options that can change a verdict."""

    op: str
    project: str | None
    impl: str
    device: Literal["npu", "sim", "cpu"]
    soc: str | None
    cores: int | None
    vendor_name: str | None
    repeat: int
    schedules: int
    sanitize: bool
    standard: str
    rtol: float | None
    atol: float | None
    timeout: float
    strict: bool = False
    asan: bool = False


@dataclass(frozen=True)
class Failure:
    position: int
    """In `Bundle.cases`."""
    run: Case | None
    """The run that failed first, with its seed and schedule. A crash leaves it unknown."""
    verdict: Literal["fail", "error"]


@dataclass(frozen=True, kw_only=True)
class Bundle:
    written_by: str
    data_version: int
    world_size: int
    settings: Settings
    failures: list[Failure]
    cases: list[Case]
    """In the order they ran. The earlier ones left the communicator as the failure found it."""


def save_bundle(result: JobResult, options: RunOptions) -> dict[str, str]:
    """Write the job's bundle. Returns the command that reproduces each failed case, by id."""
    if REPLAYING in options.extra:
        return {}
    bundle = _bundle_of(result, options)
    if bundle is None:
        return {}
    text = json.dumps({_VERSION_KEY: VERSION, **records.to_json(bundle)}, indent=1) + "\n"
    first, *later = (bundle.cases[failure.position].id for failure in bundle.failures)
    # Named by content, so that jobs running at once never replace each other's bundles.
    name = f"{result.op}-{first[:80]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json"
    path = Path(options.bundle_dir, name).absolute()
    write_atomically(path, text)
    command = f"comm-ops replay {shlex.quote(str(path))}"
    return {first: command, **{each: f"{command} --case {each}" for each in later}}


def load_bundle(path: Path) -> Bundle:
    content = records.read_versioned(path, "replay bundle", _VERSION_KEY, VERSION)
    try:
        bundle = records.from_json(Bundle, content)
        _check(bundle)
    except (records.RecordError, UnicodeError, UsageError) as problem:
        raise UsageError(f"the replay bundle {path} is damaged: {problem}") from None
    if not DATA_VERSION <= bundle.data_version <= LATEST_DATA_VERSION:
        raise UsageError(
            f"{path} was written by comm-ops {bundle.written_by}, which made other input data "
            f"than {__version__} does; replay it with that version"
        )
    return bundle


def _bundle_of(result: JobResult, options: RunOptions) -> Bundle | None:
    plan = result.plan
    planned = dict(zip(plan.case_ids, plan.cases, strict=False)) if plan else {}
    ran = [case for case in result.cases if case.verdict != "skip" and case.id in planned]
    failures = [_failure(position, case) for position, case in enumerate(ran) if case.failed]
    if plan is None or not failures:
        return None
    values = {each.name: getattr(options, each.name) for each in dataclasses.fields(Settings)}
    values.update(
        device=result.device,
        soc=plan.soc,
        project=options.project and os.path.abspath(options.project),
        impl=options.impl if options.impl in BUILTIN_IMPLS else _absolute(options.impl),
    )
    cases = [Case.from_json(planned[case.id]) for case in ran[: failures[-1].position + 1]]
    return Bundle(
        written_by=__version__,
        data_version=max(case.data_version for case in cases),
        world_size=result.world_size,
        settings=Settings(**values),
        failures=failures,
        cases=cases,
    )


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _failure(position: int, case: CaseResult) -> Failure:
    runs = [Case.from_json(rank.case) for rank in case.ranks if rank.case and rank.failed_runs]
    first = min(runs, key=lambda run: (run.seed, run.schedule), default=None)
    return Failure(position, first, "fail" if case.verdict == "fail" else "error")


def _check(bundle: Bundle) -> None:
    if not 1 <= bundle.world_size <= MAX_RANKS:
        raise UsageError(f"world_size must be 1 to {MAX_RANKS}, not {bundle.world_size}")
    positions = [failure.position for failure in bundle.failures]
    if not positions or not all(0 <= position < len(bundle.cases) for position in positions):
        raise UsageError("failures must point at its cases")
    if len({case.id for case in bundle.cases}) < len(bundle.cases):
        raise UsageError("it has a case twice")
    read_settings(dataclasses.asdict(bundle.settings))
