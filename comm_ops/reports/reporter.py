"""The one object that a job tells of its results."""

import os
import sys
import time
from collections.abc import Mapping

from comm_ops.errors import UsageError
from comm_ops.files import require_writable, write_atomically
from comm_ops.options import REPLAYING, RunOptions, split_impl
from comm_ops.reports.findings import accept_findings
from comm_ops.reports.json_report import render_json
from comm_ops.reports.terminal import ProgressDisplay, print_summary
from comm_ops.results import JobResult


def check_report_paths(options: RunOptions) -> None:
    """Refuse, before any work is done, a report that would be lost or would replace an input."""
    inputs = {
        "--cases": options.cases,
        "--impl": os.path.expanduser(split_impl(options.impl)[0]),
        "BUNDLE": options.extra.get(REPLAYING),
    }
    taken = {os.path.realpath(path): flag for flag, path in inputs.items() if path}
    for flag, path in _requested(options).items():
        require_writable(path, flag)
        owner = taken.setdefault(os.path.realpath(path), flag)
        if owner != flag and not path.startswith("/dev/"):
            raise UsageError(f"{flag} {path}: {owner} names the same file; give each its own")


class Reporter:
    def __init__(self, options: RunOptions, *, quiet: bool = False) -> None:
        """A quiet reporter writes the files and prints nothing."""
        self._quiet = quiet
        self._options = options
        self._started = time.monotonic()
        self._progress = ProgressDisplay(sys.stderr)

    def case_finished(self, result: JobResult) -> None:
        """`result` holds the cases that are done so far."""
        if not self._quiet:
            self._progress.update(result)

    def finish(self, result: JobResult) -> None:
        """Write the files, then print: a closed stdout must not cost the reports."""
        self._progress.close()
        seconds = time.monotonic() - self._started
        replays, remarks = self._write_bundle(result)
        written, problems = self._write_files(result, replays, seconds)
        try:
            remarks += accept_findings(result) if self._options.accept_findings else []
        except UsageError as error:
            problems.append(f"--accept-findings: {error}")
        if not self._quiet:
            files, verbose = remarks + written, self._options.verbose
            print_summary(result, seconds=seconds, replays=replays, files=files, verbose=verbose)
        if problems:
            raise UsageError("; ".join(problems))

    def refused(self, result: JobResult) -> None:
        """Record bad usage, so that an earlier run's pass is not left in the files."""
        self._progress.close()
        self._write_files(result, {}, time.monotonic() - self._started)

    def _write_bundle(self, result: JobResult) -> tuple[dict[str, str], list[str]]:
        """The replay commands by case id, and a remark if there can be none."""
        if not any(case.failed for case in result.cases):
            return {}, []
        # Only now: a supervisor whose job passes has no need of numpy.
        from comm_ops.replay.bundle import save_bundle

        try:
            return save_bundle(result, self._options), []
        except OSError as error:
            folder = self._options.bundle_dir
            return {}, [f"no replay bundle: --bundle-dir {folder}: {error.strerror}"]

    def _write_files(
        self, result: JobResult, replays: Mapping[str, str], seconds: float
    ) -> tuple[list[str], list[str]]:
        written, problems = [], []
        for flag, path in _requested(self._options).items():
            try:
                write_atomically(path, self._render(flag, result, replays, seconds))
                written.append(f"wrote {path}")
            except OSError as error:
                problems.append(f"{flag} {path}: cannot write it: {error.strerror}")
        return written, problems

    def _render(
        self, flag: str, result: JobResult, replays: Mapping[str, str], seconds: float
    ) -> str:
        if flag == "--junit":
            from comm_ops.reports.junit import render_junit

            return render_junit(result, replays, seconds)
        if flag == "--html":
            from comm_ops.reports.html_report import render_html

            return render_html(result, replays)
        return render_json(result, self._options, replays, seconds)


def _requested(options: RunOptions) -> dict[str, str]:
    paths = {"--report": options.report, "--junit": options.junit, "--html": options.html}
    return {flag: path for flag, path in paths.items() if path}
