"""What became of the entries of accepted-findings.toml in a job, for every kind of report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from comm_ops.reports.wording import plural
from comm_ops.results import CaseResult, EntryState, JobResult, Sighting

Status = Literal["accepted", "refused", "no_reason", "changed", "not_seen", "not_reached"]


@dataclass(frozen=True)
class EntryOutcome:
    line: int
    rule: str
    where: str
    reason: str
    status: Status
    """`refused` is by --strict. `not_reached` means that this run says nothing about it."""
    cases: int
    """In how many it accepted a finding."""
    detail: str
    """The finding's text, or what is wrong with the entry."""


def sightings(result: JobResult) -> list[Sighting]:
    """Of all ranks and cases, the earliest case first."""
    return [each for case in result.cases for rank in case.ranks for each in rank.sightings]


def entry_outcomes(result: JobResult) -> list[EntryOutcome]:
    counts = Counter(line for case in result.cases for line in _accepting(case))
    texts = {each.entry: each.text for each in reversed(sightings(result))}
    # A case that was cut short or refused may not have come as far as the finding.
    passed = {case.id for case in result.cases if case.verdict == "pass"}
    outcomes = []
    for entry in result.plan.entries if result.plan else []:
        count = counts[entry.line]
        status, detail = _status(entry, count, texts.get(entry.line), passed)
        outcomes.append(
            EntryOutcome(entry.line, entry.rule, entry.where, entry.reason, status, count, detail)
        )
    return outcomes


def accepted_count(result: JobResult) -> str | None:
    """Such as `2 accepted findings`."""
    lines = {line for case in result.cases for line in _accepting(case)}
    return plural(len(lines), "accepted finding") if lines else None


def accepted_lines(result: JobResult) -> list[str]:
    accepted = (each for each in entry_outcomes(result) if each.status == "accepted")
    return [f"accepted in {plural(each.cases, 'case')}: {_describe(each)}" for each in accepted]


def accepted_in(case: CaseResult, result: JobResult) -> list[str]:
    lines, entries = _accepting(case), result.plan.entries if result.plan else []
    return [f"accepted: {_describe(entry)}" for entry in entries if entry.line in lines]


def complaints(result: JobResult) -> list[str]:
    """About the entries that need the user's attention."""
    file = result.plan.findings_file if result.plan else None
    outcomes = entry_outcomes(result)
    lines = [
        f"{file}:{each.line}: [{each.rule}] in {each.where}: {each.detail}"
        for each in outcomes
        if each.status in ("no_reason", "changed", "not_seen")
    ]
    return lines + [
        f"{file}:{each.line}: accepted, but its reason is still a TODO: say why it is safe"
        for each in outcomes
        if each.status == "accepted" and each.reason.upper().startswith("TODO")
    ]


def accept_findings(result: JobResult) -> list[str]:
    """Add the job's errors to the project's file. Returns what to tell the user."""
    from comm_ops.findings.entries import add_entries

    if result.plan is None:
        return []
    if result.plan.findings_file is None:
        return ["--accept-findings has no effect: the sanitizer did not run"]
    path = Path(result.plan.findings_file)
    new = [each for each in sightings(result) if each.entry is None and each.landmarks]
    lines = add_entries(path, new) if new else []
    if not lines:
        return [f"--accept-findings: nothing to add to {path}"]
    return [
        f"added {plural(len(lines), 'finding')} to {path}, from line {lines[0]}. "
        "From the next run on they are accepted. Replace each TODO with the reason"
    ]


def _status(
    entry: EntryState, count: int, finding: str | None, passed: set[str]
) -> tuple[Status, str]:
    if finding is not None and not entry.reason:
        return "no_reason", "it has no reason, so it accepts nothing"
    if finding is not None:
        return "accepted" if count else "refused", finding
    if entry.fault:
        return "changed", f"it no longer matches: {entry.fault}"
    if entry.expected_in in passed:
        return "not_seen", (
            f"not seen in this run, though its line is unchanged and {entry.expected_in} "
            "showed it before. If it is fixed, remove the entry"
        )
    return "not_reached", ""


def _accepting(case: CaseResult) -> set[int]:
    return {line for rank in case.ranks for line in rank.accepted}


def _describe(entry: EntryState | EntryOutcome) -> str:
    return f"[{entry.rule}] in {entry.where}: {entry.reason}"
