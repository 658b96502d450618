"""Trouble before the first case, and beside the cases."""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest

from comm_ops.cli.main import main
from comm_ops.control.progress import OPENING, PeerError
from comm_ops.harness import rank, subject
from comm_ops.job import launchers
from comm_ops.options import RunOptions


@pytest.mark.parametrize("words", [["--nproc", "65"], ["--launcher", "mpi"]])
def test_a_job_that_cannot_start_replaces_an_earlier_pass(tmp_path, monkeypatch, words):
    monkeypatch.setattr(launchers, "find_mpiexec", lambda: None)
    report = tmp_path / "report.json"
    report.write_text('{"verdict": "pass"}')
    assert main(["run", "all_gather_add", "--report", str(report), *words]) == 2
    assert json.loads(report.read_text())["verdict"] == "error"


SHOW_PROGRESS = """
import sys
from comm_ops import results, streams
from comm_ops.reports import terminal
streams.protect_streams()
terminal._SECONDS_BETWEEN_PLAIN_LINES = 0
terminal.ProgressDisplay(sys.stderr).update(results.JobResult("toy", "cpu", 2, "pass"))
"""


def test_progress_outlives_its_reader():
    command = [sys.executable, "-c", SHOW_PROGRESS]
    assert b"toy on cpu" in subprocess.run(command, capture_output=True, check=True).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as stream:
        assert subprocess.call(command, stderr=stream) == 0


def test_opening_a_card_can_time_out(monkeypatch):
    monkeypatch.setattr(subject, "open_device", mock.Mock(side_effect=TimeoutError))
    progress, kernel = mock.MagicMock(), mock.MagicMock()
    options = RunOptions(op="toy", device="npu")
    with pytest.raises(TimeoutError):
        subject.load_subject(mock.Mock(), kernel, options, mock.Mock(), progress)
    assert progress.mock_calls == [mock.call.step(OPENING)]


@pytest.mark.parametrize("flag", ["--impl", "--seed", "--repeat", "--schedules"])
def test_the_rank_with_other_options_is_named(flag):
    group = mock.Mock(size=3, members=(0, 1, 2))
    group.all_gather = lambda mine: [{**mine, flag: 7}, mine, mine]
    with pytest.raises(PeerError, match=f"disagree about {flag}: rank 0") as raised:
        rank.run_rank(RunOptions(op="all_gather_add", device="cpu"), group, mock.MagicMock())
    assert raised.value.culprits == [0]
