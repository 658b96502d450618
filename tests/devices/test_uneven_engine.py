"""Uneven exchanges and rejections over real gloo and MPI, with a window that forces turns."""

import json

import pytest

from comm_ops.job.start import launch
from comm_ops.options import RunOptions


@pytest.mark.multidevice
@pytest.mark.parametrize("launcher", [pytest.param("torchrun", marks=pytest.mark.soak), "mpi"])
def test_the_engine_carries_no_padding(tmp_path, monkeypatch, launcher):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    options = RunOptions(op="dispatch", extra={"folder": str(tmp_path)})
    outcome = launch("support.engine_task:dispatch_through_the_engine", options, 3, launcher)
    assert outcome.status == 0, outcome.result.message
    for rank in range(3):
        seen = json.loads((tmp_path / f"{rank}.json").read_text())
        message, culprits = seen["rejection"]
        assert "token 0 of rank 2 has expert id 9" in message and culprits == [2]
        assert seen["rows"] == ([[1], [2], [2], [3], [3], [3]] if rank == 1 else [])
        needed = 0 if rank == 1 else (rank + 1) * seen["row_bytes"]
        assert needed <= seen["carried"] < needed + 1024
