"""The JUnit report: one test case for each case of the job."""

from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from comm_ops.reports import findings, wording
from comm_ops.results import CaseResult, JobResult

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(result: JobResult, replays: Mapping[str, str], seconds: float) -> str:
    root = Element("testsuites")
    name = f"{result.op}.{result.device}"
    suite = _add(root, "testsuite", name=name, time=f"{seconds:.3f}")
    properties = _add(suite, "properties")
    for key in ("op", "device", "world_size", "verdict", "culprits"):
        _add(properties, "property", name=key, value=str(getattr(result, key)))
    accepted = findings.accepted_lines(result)
    _add(properties, "property", name="accepted_findings", value=str(len(accepted)))
    warnings = [f"warning: {warning}" for warning in wording.job_warnings(result)]
    _add(properties, "property", name="warnings", value=str(len(warnings)))
    notes = wording.case_notes(result)
    for case in result.cases:
        test = _add(suite, "testcase", classname=name, name=case.id, time=f"{case.seconds:.3f}")
        _add_outcome(test, case, result.message, replays.get(case.id))
        noted = [notes.get(case.id), *(rank.note for rank in case.ranks)]
        remarks = [*dict.fromkeys(filter(None, noted))]
        remarks += [*wording.warnings_on(case, result), *findings.accepted_in(case, result)]
        if remarks:
            _add(test, "system-out", "\n".join(remarks))
    for case_id in result.not_run():
        test = _add(suite, "testcase", classname=name, name=case_id, time="0")
        _add(test, "skipped", message="not run: the job ended before this case")
    if result.verdict != "pass" and not result.count(result.verdict):
        # CI servers judge by test cases alone, so a job that broke outside one needs its own.
        message = result.message or wording.tally(result)
        test = _add(suite, "testcase", classname=name, name="job", time="0")
        _add(test, "error", message, message=message.partition("\n")[0])
    if remarks := [*warnings, *accepted, *findings.complaints(result), *wording.job_notes(result)]:
        _add(suite, "system-out", "\n".join(remarks))
    for attribute, tag in _COUNTED.items():
        for element in (root, suite):
            element.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_outcome(test: Element, case: CaseResult, job_message: str, replay: str | None) -> None:
    if case.verdict == "skip":
        _add(test, "skipped", message=wording.skip_reason(case))
    elif case.failed:
        lines = wording.describe_failure(case, job_message=job_message)
        text = "\n".join([*lines, f"replay: {replay}"] if replay else lines)
        _add(test, _TAGS[case.verdict], text, message=lines[0])


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    values = {name: wording.printable(value) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, values)
    element.text = wording.printable(text)
    return element
