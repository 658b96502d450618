"""Progress on stderr while a job runs, and its summary on stdout."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, TextIO

from comm_ops.reports import findings, wording
from comm_ops.results import JobResult

if TYPE_CHECKING:
    from rich.progress import Progress

Line = tuple[str, str]
"""Text, and its style on a terminal."""

_STYLES = {"pass": "green", "fail": "red", "error": "magenta", "skip": "yellow"}
_FAILURES_SHOWN = 5
_FAULTS_SHOWN = 4
_REASONS_SHOWN = 5
_ACCEPTED_SHOWN = 5
_SECONDS_BETWEEN_PLAIN_LINES = 5.0


class ProgressDisplay:
    """A bar on a terminal. Elsewhere, a line now and then, so that a CI log shows life."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._bar: Progress | None = None
        self._last_line = time.monotonic()

    def update(self, result: JobResult) -> None:
        done = len(result.cases)
        total = len(result.plan.case_ids) if result.plan else done
        failed = sum(case.failed for case in result.cases)
        text = f"{result.op} on {result.device}: {done}/{total} cases, {failed} failed"
        if self._stream.isatty():
            bar = self._bar = self._bar or self._start_bar()
            bar.update(bar.task_ids[0], description=text, completed=done, total=total)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_PLAIN_LINES:
            self._last_line = time.monotonic()
            print(text, file=self._stream, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _start_bar(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=Console(file=self._stream),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("")
        bar.start()
        # A launcher may kill us at any moment, and nothing would then give the cursor back.
        bar.console.show_cursor(True)
        return bar


def print_summary(
    result: JobResult,
    *,
    seconds: float,
    replays: Mapping[str, str],
    files: list[str],
    verbose: bool,
) -> None:
    """`replays` has the command that reproduces each failed case, by id."""
    tally = "; ".join(filter(None, [wording.tally(result), findings.accepted_count(result)]))
    lines = [
        *_success_lines(result),
        *(_case_lines(result) if verbose else ()),
        *_failure_lines(result, replays, verbose),
        *_summary_lines(result, verbose),
        *((f"  {file}", "") for file in files),
        (
            f"{result.verdict.upper()} on {result.device}: {tally} in {seconds:.1f} s",
            f"bold {_STYLES[result.verdict]}",
        ),
    ]
    _write(lines, sys.stdout)


def print_program_summary(
    result: JobResult, faults: list[str], remarks: list[str], tally: str
) -> None:
    """`result` has one case, which is the whole command."""
    (case,) = result.cases
    notes = [f"warning: {warning}" for warning in wording.job_warnings(result)]
    notes += [*findings.accepted_in(case, result), *findings.complaints(result), *remarks]
    tally = "; ".join(filter(None, [tally, findings.accepted_count(result)]))
    lines = [
        *((fault, "") for fault in faults),
        *((f"  {note}", _STYLES["skip"]) for note in notes),
        (f"{result.verdict.upper()} on sim: {tally}", f"bold {_STYLES[result.verdict]}"),
    ]
    _write(lines, sys.stdout)


def _success_lines(result: JobResult) -> Iterator[Line]:
    """The lines of the vendor's examples, which scripts look for."""
    plan = result.plan
    if result.verdict == "pass" and plan and plan.impl == "aclnn":
        for stage in ("execute", "golden compare"):
            for rank in range(result.world_size):
                yield f"device_{rank} {plan.aclnn_name} {stage} successfully.", ""
        yield "", ""


def _case_lines(result: JobResult) -> Iterator[Line]:
    notes = wording.case_notes(result)
    for case in result.cases:
        remarks = [wording.skip_reason(case) if case.verdict == "skip" else f"{case.seconds:.3f} s"]
        remarks += dict.fromkeys(filter(None, [notes.get(case.id), *(r.note for r in case.ranks)]))
        yield f"{case.verdict:<6}{case.id}  {'; '.join(remarks)}", _STYLES[case.verdict]
    yield "", ""


def _failure_lines(result: JobResult, replays: Mapping[str, str], verbose: bool) -> Iterator[Line]:
    failed = [case for case in result.cases if case.failed]
    shown = [
        case
        for position, case in enumerate(failed)
        if verbose or position < _FAILURES_SHOWN or case.verdict == "error"
    ]
    notes = wording.case_notes(result)
    for case in shown:
        note = f"  ({notes[case.id]})" if case.id in notes else ""
        yield f"{case.verdict.upper()} {case.id}{note}", f"bold {_STYLES[case.verdict]}"
        most = None if verbose else _FAULTS_SHOWN
        for line in wording.describe_failure(case, job_message=result.message, most_faults=most):
            yield f"  {line}", ""
        if case.id in replays:
            yield f"  replay: {replays[case.id]}", "cyan"
        yield "", ""
    if hidden := len(failed) - len(shown):
        yield f"{hidden} more failed; --verbose and the reports have them all\n", ""
    if result.message and not result.count("error"):
        yield f"{result.message}\n", _STYLES[result.verdict]


def _summary_lines(result: JobResult, verbose: bool) -> Iterator[Line]:
    yield wording.headline(result), "bold"
    for note in wording.job_notes(result):
        yield f"  {note}", ""
    yield from _level_table(result)
    skips = Counter(wording.skip_reason(case) for case in result.cases if case.verdict == "skip")
    reasons = skips.most_common(None if verbose else _REASONS_SHOWN)
    for reason, count in reasons:
        yield f"  skipped {count}: {reason}", _STYLES["skip"]
    if others := skips.total() - sum(count for _, count in reasons):
        yield f"  skipped {others} for other reasons; --verbose lists them", _STYLES["skip"]
    for warning in wording.job_warnings(result):
        yield f"  warning: {warning}", _STYLES["skip"]
    yield from _finding_lines(result, verbose)
    if result.culprits:
        yield f"  to blame: {wording.name_ranks(result.culprits)}", _STYLES["error"]


def _finding_lines(result: JobResult, verbose: bool) -> Iterator[Line]:
    accepted = findings.accepted_lines(result)
    shown = accepted[: None if verbose else _ACCEPTED_SHOWN]
    for line in shown:
        yield f"  {line}", _STYLES["skip"]
    if hidden := len(accepted) - len(shown):
        yield f"  and {hidden} more accepted; --verbose and the reports have them all", ""
    for complaint in findings.complaints(result):
        yield f"  {complaint}", _STYLES["skip"]


def _level_table(result: JobResult) -> Iterator[Line]:
    counts = Counter[tuple[str, str]]((case.id[:2], case.verdict) for case in result.cases)
    levels = sorted({level for level, _ in counts})
    if len(levels) > 1:
        yield "  level" + "".join(f"{verdict:>7}" for verdict in _STYLES), "dim"
        for level in levels:
            yield f"  {level:<5}" + "".join(f"{counts[level, each]:>7}" for each in _STYLES), ""


def _write(lines: list[Line], stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    texts = [
        wording.printable(text).encode(encoding, "backslashreplace").decode(encoding)
        for text, _ in lines
    ]
    if not stream.isatty():
        print("\n".join(texts), file=stream, flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    # Soft wrapping keeps a long replay command in one piece for copying.
    console = Console(file=stream, soft_wrap=True)
    styled = (Text(text, style) for text, (_, style) in zip(texts, lines, strict=True))
    console.print(Text("\n").join(styled))
