"""The JSON report, written and read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from comm_ops import __version__, records
from comm_ops.options import RunOptions
from comm_ops.reports import findings, wording
from comm_ops.results import JobResult

SCHEMA = 1


@dataclass(frozen=True)
class SavedReport:
    result: JobResult
    replays: dict[str, str]
    """The command that reproduces each failed case, by id."""


def render_json(
    result: JobResult, options: RunOptions, replays: Mapping[str, str], seconds: float
) -> str:
    report = {"schema": SCHEMA, "comm_ops": __version__, **records.to_json(result)}
    notes = wording.case_notes(result)
    for case, entry in zip(result.cases, report["cases"], strict=True):
        if case.verdict == "skip":
            entry["reason"] = wording.skip_reason(case)
        if case.id in notes:
            entry["note"] = notes[case.id]
        if case.id in replays:
            entry["replay"] = replays[case.id]
    # Every rank plans the same cases, so one copy of the list is enough.
    for plan in report["plans"][1:]:
        plan.update(case_ids=[], cases=[], entries=[])
    report["warnings"] = wording.job_warnings(result)
    report["notes"] = wording.job_notes(result)
    report["not_run"] = result.not_run()
    report["accepted_findings"] = records.to_json(findings.entry_outcomes(result))
    report["provider"] = records.to_json(result.plan.provider) if result.plan else None
    report["options"] = records.to_json(options)
    report["seconds"] = round(seconds, 3)
    # Not `indent`: that would give each cell of each error map a line.
    fields = [f"{json.dumps(key)}: {_one_item_a_line(value)}" for key, value in report.items()]
    return "{\n " + ",\n ".join(fields) + "\n}\n"


def load_report(path: Path) -> SavedReport:
    report = records.read_versioned(path, "report", "schema", SCHEMA)
    result = records.from_json(JobResult, report)
    replays = {case["id"]: case["replay"] for case in report.get("cases", []) if "replay" in case}
    return SavedReport(result, replays)


def _one_item_a_line(value: object) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
    return json.dumps(value)
