"""`comm-ops run -- PROGRAM`: one verdict on the findings of all the processes of a command."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_USAGE, EXIT_WRONG
from comm_ops.findings.judge import Judge, cause_of, entries_for
from comm_ops.job.command import Ending, run_to_its_end, runnable
from comm_ops.job.journal import FOLDER_VARIABLE, Journal, read_journals
from comm_ops.job.processes import signal_name
from comm_ops.options import RunOptions
from comm_ops.reports.findings import accept_findings
from comm_ops.reports.terminal import print_program_summary
from comm_ops.reports.wording import plural
from comm_ops.results import CaseResult, JobResult, RankResult, RunPlan, Verdict

_NO_LAUNCH = (
    "the command launched no simulated kernel. Build the program with this version's "
    f"`comm-ops compile`, and let it inherit ${FOLDER_VARIABLE}"
)


def run_program(words: Sequence[str], options: RunOptions) -> int:
    """`options.op` is the program's name."""
    command = runnable(words)
    judge = Judge(options, [], [], 1, entries_for(None, options))
    with tempfile.TemporaryDirectory(prefix="comm-ops-", ignore_cleanup_errors=True) as folder:
        ending = run_to_its_end(command, {**os.environ, FOLDER_VARIABLE: os.path.abspath(folder)})
        journals = read_journals(Path(folder))

    # The whole command counts as one case on one rank, since a finding's text names its rank.
    outcome = RankResult(0, "pass")
    problems = _problems(journals, judge, outcome, ending)
    failures = list(dict.fromkeys(text for each in journals for text in _failures(each, ending)))
    stopped = any(found["severity"] == "fatal" for each in journals for found in each.findings)
    launches = sum(each.launches for each in journals)
    status = ending.status
    if ending.interrupted:
        failures.append(f"{signal_name(status - 128)} ended the command")
    elif status:
        failures.append(f"the command ended with status {status}")
    elif stopped or failures:
        status = EXIT_CRASH
    elif problems:
        status = EXIT_WRONG
    elif not launches:
        status, failures = EXIT_USAGE, [_NO_LAUNCH]

    verdict: Verdict = "pass" if status == EXIT_PASS else "fail"
    plan = RunPlan(options.op, "", "", "sim", [], findings_file=judge.file)
    plan.entries = judge.entry_states([])
    cases = [CaseResult(options.op, verdict, [outcome])]
    result = JobResult(options.op, "sim", 1, verdict, cases=cases, plans=[plan])
    tally = f"{plural(launches, 'kernel')} launched"
    if len(journals) > 1:
        tally += f" by {len(journals)} processes"
    if not all(each.sanitized for each in journals):
        tally += ", without the sanitizer"
    remarks = []
    try:
        remarks = accept_findings(result) if options.accept_findings else []
    finally:
        print_program_summary(result, [*problems, *failures], remarks, tally)
    return status


def _problems(
    journals: Sequence[Journal], judge: Judge, outcome: RankResult, ending: Ending
) -> list[str]:
    """The findings that fail the run, each once. What else is to be told goes in `outcome`."""
    findings = [finding for journal in journals for finding in journal.findings]
    if not ending.status and any(journal.status is None for journal in journals):
        # Python's multiprocessing ends its workers in this way, so it need not be a failure.
        text = "warning a process crashed, was killed or called _exit, so its status is not known"
        findings.append({"rule": "no-status", "severity": "warning", "places": [], "text": text})
    texts: dict[str, str] = {}
    consequences: dict[str, str] = {}
    for finding in findings:
        if problem := judge.rule_on(finding, "", outcome):
            kept = consequences if judge.is_consequence(finding) else texts
            kept.setdefault(cause_of(finding), problem.text)
    return list((texts or consequences).values())


def _failures(journal: Journal, ending: Ending) -> Iterator[str]:
    yield from journal.failures
    if ending.interrupted:
        return
    if journal.pid in ending.left_running and journal.status is None:
        yield f"process {journal.pid} is still running: the command must wait for it"
    elif journal.ended_launches < journal.launches:
        yield f"a kernel of process {journal.pid} did not come to its end"
    elif journal.status and not ending.status:
        yield f"process {journal.pid} ended with status {journal.status}"
