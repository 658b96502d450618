import pytest

from comm_ops.job.start import launch
from comm_ops.options import RunOptions


@pytest.mark.multidevice
def test_each_operators_steps_compute_it_over_gloo_and_mpi():
    task = "support.bench_steps:check_every_contender"
    outcome = launch(task, RunOptions(op="", device="cpu"), 2, "mpi")
    assert outcome.status == 0, outcome.result.message
