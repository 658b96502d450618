"""A polling loop of any form is no hang and no race; a read that does not loop is no flag."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

WAYS = (
    *("volatile pointer", "clean first", "two flags of a line", "uncached", "small copy"),
    *("large copy", "float sum", "first look outside", "large first look outside", "queue"),
    *("until changed", "counts tries", "watches the clock", "heartbeat", "repeats a store"),
    *("many flags in turn", "laps all differ", "two tests of a flag"),
)
PLACES = ("input", "output", "reader's window", "writer's window")
ROW = np.arange(1, 65, dtype=np.float32)
FLAGS = np.zeros(2048, np.float32)


def on_two(place):
    return {"ranks": 2} if "window" in place else {"blocks": 2}


def with_flags_in_inputs(kernel, *arguments, **options):
    """As a user sees the launch who has accepted the stores into its input."""
    outcome = launch(kernel, *arguments, **options)
    outcome.findings = [each for each in outcome.findings if each["rule"] != "input-written"]
    return outcome


def hand_over(way, place, sender=0, signals=True, **options):
    variant = 10000 * (not signals) + 1000 * sender + 100 * PLACES.index(place) + WAYS.index(way)
    x = np.stack([ROW, ROW]) if "window" in place else ROW
    out = np.zeros(64 + FLAGS.size, np.float32)
    options |= {"variant": variant, "out_has_values": True, "timeout": 120, **on_two(place)}
    return with_flags_in_inputs("polling.hand_over", x, FLAGS, out, **options)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("way", WAYS)
def test_a_polling_loop_gets_its_data_whether_or_not_it_has_to_wait(way, place):
    for sender, seed, sanitize in [(0, 0, True), (1, 0, True), (1, 3, True), (1, 0, False)]:
        outcome = hand_over(way, place, sender, seed=seed, sanitize=sanitize)
        assert outcome.texts == []
        receiver = 1 - sender if "window" in place else 0
        np.testing.assert_array_equal(outcome.outputs[receiver][:64], ROW)


@pytest.mark.parametrize(
    ("way", "place", "marker"),
    [
        ("clean first", "input", "loads"),
        ("large copy", "output", "copies"),
        ("watches the clock", "reader's window", "copies"),
        ("repeats a store", "writer's window", "loads"),
        ("many flags in turn", "output", "loads"),
    ],
)
def test_a_loop_that_can_never_end_is_a_deadlock_at_its_line(way, place, marker):
    outcome = hand_over(way, place, signals=False, sanitize=False)
    assert ("deadlock", marked_line("polling", marker)) in outcome.at_lines(), outcome.texts


def test_cores_that_store_as_they_poll_still_let_the_ranks_meet():
    outcome = launch("polling.two_heartbeats", ranks=2, blocks=2, timeout=120)
    assert (outcome.texts, outcome.errors) == ([], [0, 0])


def test_a_long_computation_on_one_core_is_no_deadlock_of_those_that_wait_for_it():
    x = np.arange(1024, dtype=np.int32)
    outcome = launch("polling.long_computation", x, FLAGS, variant=1024, blocks=48, sanitize=False)
    assert outcome.output[0] == 1024 * 1023 // 2


@pytest.mark.parametrize("place", ["input", "reader's window", "writer's window"])
@pytest.mark.parametrize(
    "way", range(6), ids=["GetValue", "pointer", "helper", "copy", "indices", "count in a loop"]
)
def test_a_race_on_counts_is_not_taken_for_polling(way, place):
    for sender in range(2):
        variant = 100 * sender + 10 * PLACES.index(place) + way
        options = {"y": np.zeros(256, np.int32), **on_two(place)}
        right = with_flags_in_inputs("polling.counts", variant=variant, **options)
        assert right.texts == []
        assert right.outputs[1 - sender if "window" in place else 0][0] == 5

        (race,) = with_flags_in_inputs("polling.counts", variant=1000 + variant, **options).findings
        assert race["rule"] == ("race-between-ranks" if "window" in place else "race-between-cores")
        assert marked_line("polling", "writes counts") in [each["line"] for each in race["places"]]


@pytest.mark.parametrize(("ranks", "blocks"), [(1, 4), (3, 1), (3, 2)])
def test_a_counting_barrier_is_no_race_even_for_the_last_to_arrive(ranks, blocks):
    for seed in range(3):
        outcome = launch("polling.counting_barrier", ranks=ranks, blocks=blocks, seed=seed)
        assert outcome.texts == []
        assert {out[16 * b] for out in outcome.outputs for b in range(blocks)} == {ranks * blocks}


def test_a_core_may_poll_its_own_signal_but_not_just_read_it():
    for variant in range(2):
        assert launch("polling.own_signal", ranks=1, launches=2, variant=variant).texts == []
    lines = launch("polling.own_signal", ranks=1, variant=2).at_lines()
    assert lines == {("race-between-pipes", marked_line("polling", "reads its own signal"))}
