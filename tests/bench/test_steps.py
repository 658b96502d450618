import pytest

from comm_ops.declaration import list_operators
from comm_ops.job.start import launch
from comm_ops.options import RunOptions
from comm_ops.profiler.recording import FOLDER_VARIABLE, read_recordings
from comm_ops.profiler.summary import render_summary
from comm_ops.profiler.tables import render_op_summary


@pytest.mark.multidevice
def test_every_operator_is_right_in_each_form_and_shows_in_a_profile(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    task = "support.bench_steps:check_every_contender"
    outcome = launch(task, RunOptions(op="", device="cpu"), 2, "mpi")
    assert outcome.status == 0, outcome.result.message
    timelines = read_recordings(tmp_path)
    assert {(each.rank, each.rank_count) for each in timelines} == {(0, 2), (1, 2)}
    assert "Slowest rank: none" not in render_summary(timelines)
    kernels = render_op_summary(timelines)
    for operator in (each for each in list_operators() if each.builtin and each.has_cpu_kernel):
        assert f",{operator.op_type}," in kernels
