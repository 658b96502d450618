"""Runs all the selected cases of a batch in one job, and another for those that a crash cut off."""

import contextlib
import dataclasses
import fcntl
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from comm_ops.errors import UsageError
from comm_ops.job.launchers import quickest_launcher
from comm_ops.job.start import RUN_TASK, launch
from comm_ops.pytest_plugin.nodes import Batch, Node
from comm_ops.pytest_plugin.suite import REMARK
from comm_ops.reports import findings, wording
from comm_ops.reports.json_report import SavedReport, load_report
from comm_ops.reports.reporter import Reporter
from comm_ops.results import JobResult

_OUTPUT_SHOWN = 4000


@dataclass(frozen=True)
class Outcome:
    failure: str | None = None
    skip: str | None = None
    remarks: tuple[str, ...] = ()


class Jobs:
    def __init__(self, selected: Iterable[Node], folder: Path) -> None:
        self._folder = folder
        self._case_ids: dict[str, list[str]] = {}
        self._outcomes: dict[str, dict[str, Outcome]] = {}
        for node in selected:
            self._case_ids.setdefault(node.batch.key, []).append(node.case_id)

    def check(self, node: Node, properties: list[tuple[str, object]]) -> None:
        """Pass, fail or skip the calling test. Warnings and findings go to its `properties`."""
        __tracebackhide__ = True
        batch = node.batch
        if batch.missing:
            pytest.fail(batch.missing, pytrace=False)
        outcomes = self._outcomes.setdefault(batch.key, {})
        while node.case_id not in outcomes:
            remaining = [each for each in self._case_ids[batch.key] if each not in outcomes]
            outcomes.update(self._run(batch, remaining))
        outcome = outcomes[node.case_id]
        properties += [(REMARK, wording.printable(text)) for text in outcome.remarks]
        if outcome.failure:
            pytest.fail(wording.printable(outcome.failure), pytrace=False)
        if outcome.skip:
            pytest.skip(outcome.skip)

    def _run(self, batch: Batch, case_ids: list[str]) -> dict[str, Outcome]:
        """Gives at least one of the cases an outcome."""
        digest = hashlib.sha256(repr((batch.key, case_ids)).encode()).hexdigest()[:12]
        report = self._folder / f"{batch.options.op}-{batch.options.device}-{digest}.json"
        output = report.with_suffix(".log")
        try:
            with _locked(report.with_suffix(".lock")):
                if not report.exists():
                    _launch(batch, case_ids, report, output)
            saved = load_report(report)
        except UsageError as problem:
            return dict.fromkeys(case_ids, Outcome(failure=str(problem)))
        printed = output.read_text(errors="replace")[-_OUTPUT_SHOWN:] if output.exists() else ""
        return _outcomes(saved, case_ids, printed)


def _launch(batch: Batch, case_ids: list[str], report: Path, output: Path) -> None:
    options = dataclasses.replace(batch.options, case_ids=tuple(case_ids), report=str(report))
    launcher = batch.launcher or quickest_launcher()
    with output.open("wb") as file:
        reporter = Reporter(options, quiet=True)
        launch(RUN_TASK, options, batch.nproc, launcher, reporter=reporter, output=file)


def _outcomes(saved: SavedReport, case_ids: list[str], printed: str) -> dict[str, Outcome]:
    result = saved.result
    outcomes = {}
    complaints = findings.complaints(result)
    for case in result.cases:
        if case.failed:
            lines = wording.describe_failure(case, job_message=result.message)
            lines += [f"replay: {saved.replays[case.id]}"] if case.id in saved.replays else []
            outcomes[case.id] = _failure(result, lines, printed)
        else:
            skip = wording.skip_reason(case) if case.verdict == "skip" else None
            outcomes[case.id] = Outcome(skip=skip)
        warnings = wording.warnings_on(case, result)
        remarks = (*warnings, *findings.accepted_in(case, result), *complaints)
        outcomes[case.id] = dataclasses.replace(outcomes[case.id], remarks=remarks)
    ran = [case.id for case in result.cases if case.verdict != "skip"]
    broke_outside_a_case = result.verdict == "error" and not result.count("error")
    if not outcomes.keys() & set(case_ids):
        # The ranks did not start, and would not start the next time.
        return dict.fromkeys(case_ids, _failure(result, [result.message], printed))
    if broke_outside_a_case and ran and not outcomes[ran[-1]].failure:
        lines = ["the case passed, but the job broke after it:", result.message]
        outcomes[ran[-1]] = _failure(result, lines, printed)
    return outcomes


def _failure(result: JobResult, lines: list[str], printed: str) -> Outcome:
    output = ["", "the job's ranks printed:", printed] if printed.strip() else []
    return Outcome(failure="\n".join([*lines, f"({wording.headline(result)})", *output]))


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
