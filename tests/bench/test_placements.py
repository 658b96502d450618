"""Placements, and the timer on a made-up clock: nothing here depends on how fast anything is."""

import contextlib
import types

import pytest
import torch

from comm_ops.bench import timing
from comm_ops.bench.pages import Pages
from comm_ops.bench.placements import (
    ALLOCATED,
    DEFAULT_PLACEMENTS,
    PAGE,
    chosen_placements,
    parse_placement,
)
from comm_ops.bench.settings import BenchSettings
from comm_ops.errors import UsageError


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        (" 0 / 064 ", "0/64"),
        ("0,0/8,4,8,4", "0/8,4"),
        ("0/8,4,8", "0/8,4,8"),
        ("Default", "default"),
    ],
)
def test_a_placement_has_one_spelling(text, spelling):
    assert parse_placement(text) == spelling


def test_the_default_can_be_added_to_and_a_card_has_no_pages():
    assert chosen_placements(["8/8", "default", "0/64"], "cpu") == ("8/8", *DEFAULT_PLACEMENTS)
    assert chosen_placements([], "npu") == (ALLOCATED,)
    with pytest.raises(UsageError, match="leave it out on npu"):
        chosen_placements(["0/64"], "npu")


def test_tensors_start_where_they_are_told_and_keep_their_values():
    pages = Pages()
    sources = [torch.arange(3000).view(50, 60).t(), torch.arange(9000.0).half(), torch.tensor(7)]
    for placement, offsets in [("0,70/24", [0, 70, 0]), ("4094/0", [4088, 4094, 4088])] * 2:
        pages.move_to(placement)
        tensors = [pages.copy_of(i, each, ("input", i)) for i, each in enumerate(sources)]
        assert [each.data_ptr() % PAGE for each in tensors] == offsets
        for tensor, source in zip(tensors, sources, strict=True):
            assert torch.equal(tensor, source) and tensor.stride() == source.stride()
        out = pages.tensor("out", (5, 3), torch.float32, ("output", 1))
        assert out.data_ptr() % PAGE == int(placement.partition("/")[2])


class MadeUpMachine:
    """`slowness(placement, turn)` is the time of a call. Each contender's turn has a barrier."""

    size = 1

    def __init__(self, monkeypatch, slowness):
        self.now, self.turns, self.placement, self._slowness = 0.0, 0, None, slowness
        monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: self.now))

    def barrier(self):
        self.turns += 1

    def all_gather(self, value):
        return [value]

    def all_gather_bytes(self, mine, everyone):
        everyone[:] = mine

    def run(self):
        self.now += 1e-6 * self._slowness(self.placement, self.turns)

    def medians(self, run=None):
        runs = {placement: {"fused": run or self.run} for placement in "abcde"}
        timer = timing.Timer(self, BenchSettings(iters=5), None, lambda name: None)
        placed = timer.time(runs, lambda placement: setattr(self, "placement", placement))
        return [round(each["fused"].median, 3) for each in placed.values()]


FIRST_PASS = 25


@pytest.mark.parametrize(
    ("slowness", "medians"),
    [
        pytest.param(lambda at, turn: 80 if at == "b" else 10, [10, 80, 10, 10, 10], id="cliff"),
        pytest.param(
            lambda at, turn: {"b": 90 if turn <= FIRST_PASS else 10, "d": 30}.get(at, 10),
            [10, 10, 10, 30, 10],
            id="noise that is worse than the cliff",
        ),
        pytest.param(
            lambda at, turn: 5 if at == "b" and turn <= FIRST_PASS else 10, [10] * 5, id="luck"
        ),
        pytest.param(
            lambda at, turn: (80 if at == "b" else 10) * (1 if turn <= FIRST_PASS else 0.1),
            [10, 80, 10, 10, 10],
            id="a machine that speeds up",
        ),
    ],
)
def test_a_placement_stands_out_only_if_it_does_so_twice(monkeypatch, slowness, medians):
    assert MadeUpMachine(monkeypatch, slowness).medians() == medians


def test_placements_take_turns_so_drift_hits_all_alike(monkeypatch):
    medians = MadeUpMachine(monkeypatch, lambda at, turn: 100 + 2 * turn).medians()
    assert medians == [122, 124, 126, 128, 130]


def test_switching_to_a_setting_is_not_timed(monkeypatch):
    speed = [10]
    machine = MadeUpMachine(monkeypatch, lambda at, turn: speed[-1])

    @contextlib.contextmanager
    def quicker():
        machine.now += 1
        speed.append(3)
        yield
        speed.pop()

    assert machine.medians(timing.RunWithin(quicker, machine.run)) == [3] * 5
