"""`launch` with small tasks: what counts as progress, and how the ranks' word gets back."""

import os
import shutil
import sys

import pytest

from comm_ops.errors import UsageError
from comm_ops.job import launchers
from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = pytest.mark.multidevice


def follow(*acts, timeout=60, seconds=0):
    options = RunOptions(op="toy", timeout=timeout, extra={"acts": acts, "seconds": seconds})
    return launch("support.job_tasks:follow_script", options, 2, "mpi")


def test_a_slow_rank_that_makes_progress_is_no_hang():
    outcome = follow("step", "count", "build", timeout=1, seconds=1.7)
    assert (outcome.status, outcome.result.message) == (0, "")


def test_the_same_time_without_progress_is_a_hang(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)  # as in conda's Python
    outcome = follow("sleep", timeout=0.5, seconds=600)
    assert (outcome.status, outcome.result.culprits) == (3, [1])
    message = outcome.result.message
    assert "rank 0 waited for rank 1, which never arrived" in message
    assert "rank 0: case l0_toy, call 0, stage 'call'; waits for rank 1" in message
    assert "job_tasks.py" in message
    assert "comm-ops doctor" in message


@pytest.mark.soak
def test_timeout_zero_is_no_limit():
    assert follow("sleep", timeout=0, seconds=1).status == 0


@pytest.mark.soak
@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_rank_that_a_debugger_holds_is_no_hang():
    outcome = follow("gdb", timeout=2, seconds=8)
    assert (outcome.status, outcome.result.message) == (0, "")


def test_a_usage_error_of_one_rank_names_it(capfd):
    outcome = follow("refuse")
    assert (outcome.status, outcome.result.verdict, outcome.result.culprits) == (2, "error", [1])
    assert capfd.readouterr().err == "comm-ops: error: rank 1: this host lacks a file\n"


def test_a_plain_task_gives_its_worst_status_and_prints_where_it_is_told(tmp_path):
    with (tmp_path / "log").open("w") as log:
        outcome = launch("support.job_tasks:return_rank", RunOptions(op="toy"), 3, "mpi", None, log)
    assert outcome.status == 2
    lines = (tmp_path / "log").read_text().splitlines()
    assert sorted(lines) == [f"rank {rank} was here" for rank in range(3)]


def test_a_launcher_that_fails_is_quoted(monkeypatch, capfd):
    broken = [sys.executable, "-c", "raise SystemExit('no slots')"]
    monkeypatch.setattr(launchers, "launcher_command", lambda *_: broken)
    assert follow().status == 2
    assert (
        "ended before any rank started (try `comm-ops doctor`):\nno slots" in capfd.readouterr().err
    )


def test_too_many_ranks_are_refused_before_any_starts():
    with pytest.raises(UsageError, match="at most 64 ranks, not 65"):
        launch("support.job_tasks:return_rank", RunOptions(op="toy"), 65, "mpi")
