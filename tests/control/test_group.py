import json

import pytest

from comm_ops.control.placement import Placement
from comm_ops.control.world import World
from comm_ops.job.start import launch
from comm_ops.options import RunOptions


def observe(tmp_path, launcher, *, torch):
    options = RunOptions(op="group", extra={"folder": str(tmp_path), "torch": torch})
    outcome = launch("support.job_tasks:observe_group", options, 3, launcher)
    assert outcome.status == 0, outcome.result.message
    return [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(3)]


@pytest.mark.multidevice
@pytest.mark.parametrize(
    ("launcher", "engine"),
    [pytest.param("torchrun", "gloo", marks=pytest.mark.soak), ("mpi", "mpi")],
)
def test_every_collective_and_torch_group(tmp_path, launcher, engine):
    for rank, seen in enumerate(observe(tmp_path, launcher, torch=True)):
        assert seen == {
            "engine": engine,
            "local_rank": rank,
            "short": [{"rank": 0}, {"rank": 1}, {"rank": 2}],
            "long": ["", "é" * 200, "é" * 400],
            "gathered": [0, 10, 1, 11, 2, 12],
            "scattered": [rank, 10 + rank, 20 + rank],
            "uneven": [[10, 20, 20], [21] * 4, [12] * 3][rank],
            "empty": [],
            "subgroup": [rank - 1, [1, 2]] if rank else None,
            "torch_loaded": engine == "gloo",
            "torch": 111,
            "torch_subgroups": [[None, 101], [110, 10], [110, 101]][rank],
        }


def test_a_lone_process_is_a_group_of_one(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    group = World(Placement()).group
    assert (group.rank, group.size, group.engine) == (0, 1, "none")
    assert group.all_gather("x" * 1000) == ["x" * 1000]
    assert group.split([[0]]).members == (0,)
    assert group.split([]) is None
    with pytest.raises(ValueError, match="disjoint"):
        group.split([[0], [0]])
    with pytest.raises(ValueError, match="add up to 2"):
        group.all_to_all_uneven_bytes(memoryview(b"ab"), [3], memoryview(bytearray(3)), [3])
    with pytest.raises(ValueError, match="do not fill"):
        group.all_gather_bytes(memoryview(b"ab"), memoryview(bytearray(3)))
