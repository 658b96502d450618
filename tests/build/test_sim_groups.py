"""What tiling learns about a call's groups, and what their ranks must agree on."""

import contextlib

import numpy as np
import pytest
from support.c_calls import Int, Program
from support.sim_calls import PROJECT

from comm_ops.declaration.catalog import find_operator
from comm_ops.devices.simulator import load_simulator

# Devices 0 and 1 are one row of a grid, and devices 2 and 3 the other.
ROWS, COLUMNS = ((0, 1), (2, 3)), ((0, 2), (1, 3))
VIEW = np.zeros((8, 4), np.float32).T


class Grid:
    def __init__(self, stack, soc, rows, columns):
        self.survey = Program(find_operator("survey", PROJECT), soc)
        self.first, self.second = {}, {}
        for names, groups in ((self.first, rows), (self.second, columns)):
            for devices in groups:
                names |= dict.fromkeys(devices, self.survey.new_group(stack, *devices))

    def call(self, everywhere=None, **changes_of_device_0):
        calls = [
            {
                "x": np.zeros((4, 8), np.float32),
                "bias": None,
                "group_ep": name,
                "group_tp": self.second.get(device, ""),
                "rank_id": device,
                "mode": 1,
                "word": "plain",
                "axes": (0, 1),
                "y": np.zeros(5, np.float32),
                **(everywhere or {}),
            }
            for device, name in sorted(self.first.items())
        ]
        calls[0] |= changes_of_device_0
        self.results = [call["y"] for call in calls]
        return self.survey.on_devices([call.values() for call in calls])


@pytest.fixture
def grid(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "3")
    with contextlib.ExitStack() as stack:
        yield lambda rows=((0, 1, 2),), columns=(), soc="ascend910b": Grid(
            stack, soc, rows, columns
        )


@pytest.mark.parametrize(
    ("layout", "facts"),
    [
        ({}, [3, -1, 1, 3, 3]),
        ({"rows": ROWS, "columns": COLUMNS, "soc": "ascend910_93"}, [2, 2, 0, 3, 3]),
    ],
)
def test_tiling_sees_the_groups_sizes_links_and_buffer(grid, layout, facts):
    ranks = grid(**layout)
    assert not any(ranks.call())
    assert all(y.tolist() == facts for y in ranks.results)


@pytest.mark.parametrize("changes", [{"group_ep": "nobody"}, {"group_tp": "nobody"}])
def test_an_unknown_group_has_canns_code(grid, changes):
    (error,) = grid(rows=((0,),)).call(**changes)
    assert "stage one of aclnnSurvey returned 361001" in error and "names no communicator" in error


def test_an_empty_group_is_left_to_the_tiling(grid):
    (error,) = grid(rows=((0,),)).call(group_ep="")
    assert "561002" in error and "its tiling function refused" in error


def test_a_view_is_refused_in_stage_two_and_the_ranks_can_go_on(grid):
    ranks = grid()
    for error in ranks.call({"x": VIEW}):
        assert "stage two of aclnnSurvey returned 561000" in error
        assert "x is not contiguous" in error and "AutoContiguous()" in error
    assert not any(y.any() for y in ranks.results)
    assert ranks.call() == [None] * 3


def test_peers_hear_of_a_view_that_one_rank_refuses(grid):
    refused, *peers = grid().call(x=VIEW)
    assert "561000" in refused
    assert all("rank 0 refused call" in error and "561000" in error for error in peers)


@pytest.mark.parametrize(
    ("soc", "first_lives", "warned"),
    [("ascend910b", True, True), ("ascend910b", False, False), ("ascend910_93", True, False)],
)
def test_a_program_is_warned_of_a_second_live_communicator(grid, capfd, soc, first_lives, warned):
    with contextlib.ExitStack() as earlier:
        first, second = Grid(earlier, soc, ((0, 1),), ()), grid(((0, 1),), soc=soc)
        load_simulator().comm_ops_sim_collect_findings(0)
        try:
            assert first.call() == first.call() == [None] * 2
            assert capfd.readouterr().err == "", "a communicator that is only open does no harm"
            if not first_lives:
                earlier.close()
            assert second.call() == second.call() == [None] * 2
        finally:
            load_simulator().comm_ops_sim_collect_findings(1)
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 2 * warned, "once for each device"
    assert all(first.first[0] in line and second.first[0] in line for line in lines)


@pytest.mark.parametrize(
    "changes", [{"x": np.zeros((7, 8), np.float32)}, {"bias": np.zeros(8, np.float32)}]
)
def test_ranks_may_differ_where_the_declaration_allows(grid, changes):
    assert grid().call(**changes) == [None] * 3


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"x": np.zeros((4, 9), np.float32)}, "shape of x", "*x9; ranks 1, 2 have *x8"),
        ({"mode": 2}, "mode", "2; ranks 1, 2 have 1"),
        ({"word": ""}, "word", '""; ranks 1, 2 have "plain"'),
        ({"axes": (0,)}, "axes", "[0]; ranks 1, 2 have [0, 1]"),
        ({"y": np.zeros(0, np.float32)}, "work", "none, as all its outputs are empty"),
    ],
)
def test_every_rank_is_told_of_a_disagreement_and_can_go_on(grid, changes, field, words):
    ranks = grid()
    for error in ranks.call(**changes):
        assert f"disagree about the {field} in call 1 (Survey): rank 0 has {words}" in error
    assert not any(y.any() for y in ranks.results)
    assert ranks.call() == [None] * 3


def test_a_disagreement_in_one_row_stops_the_whole_grid(grid):
    ranks = grid(ROWS, COLUMNS)
    errors = ranks.call(mode=2)
    assert all("disagree about the mode" in error for error in errors[:3])
    assert "disagree about the call on group_ep" in errors[3]
    assert ranks.call() == [None] * 4


def test_rows_that_agree_only_among_themselves_are_refused(grid):
    errors = grid(((0,), (1,)), ((0, 1),)).call(mode=2)
    assert all("disagree about the mode" in error for error in errors)


def test_a_disagreement_in_one_column_stops_the_whole_grid(grid):
    ranks = grid(ROWS, COLUMNS)
    ahead = ranks.survey.communicators[ranks.second[0]][0]
    assert ranks.survey.acl.commOpsCommSetCallNumber(ahead, Int(9)) == 0
    errors = ranks.call()
    assert all("disagree about the call number" in errors[device] for device in COLUMNS[0])
    assert all("disagree about the call on group_tp" in errors[device] for device in COLUMNS[1])
    assert ranks.call() == [None] * 4
