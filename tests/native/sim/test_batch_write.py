"""Hccl::BatchWrite, which a rank's server runs as late as it may."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

PLAIN, REUSES_AFTER_WAIT, NEVER_WAITS_AT_ALL, KEEPS_WRITING = range(4)
REUSES_SOURCE, REUSES_ITEMS, FILLS_LATE, NO_POLLING, TRUSTS_WAIT = range(4, 9)
OWN_RANK, WRONG_RANK, FROM_WORKSPACE, SECOND_QUEUE = range(9, 13)
X = np.array([[10], [20], [30]], np.float32)
SENDS = marked_line("batch_write", "sends")

either_chip = pytest.mark.parametrize("chip", ["a2", "a3"])


def exchange(variant, chip="a2", **options):
    out = np.zeros((3, 8), np.float32)
    options = {"ranks": 3, "is_a3": chip == "a3", "variant": variant, **options}
    return launch(f"batch_write.on_{chip}", X, out=out, **options)


def is_right(outcome, launches=1):
    expected = (X.T + launches) * (1 - np.eye(3))
    return np.array_equal(np.array(outcome.outputs)[..., 0], expected)


@either_chip
@pytest.mark.parametrize("share_memory", [True, False], ids=["shared", "hosts"])
@pytest.mark.parametrize("variant", [PLAIN, REUSES_AFTER_WAIT])
def test_a_receiver_that_polls_gets_the_data(variant, chip, share_memory):
    outcome = exchange(variant, chip, launches=4, share_memory=share_memory)
    assert (outcome.texts, outcome.errors) == ([], [0] * 3)
    assert is_right(outcome, launches=4)


@pytest.mark.parametrize("variant", [NEVER_WAITS_AT_ALL, KEEPS_WRITING])
def test_the_server_sends_although_nobody_waits_for_it(variant):
    outcome = exchange(variant)
    assert outcome.texts == []
    assert is_right(outcome)


@either_chip
@pytest.mark.parametrize(
    ("mistake", "rule", "marker"),
    [
        (REUSES_SOURCE, "write-in-flight", "fills source"),
        (REUSES_ITEMS, "write-in-flight", "stores item"),
        (NO_POLLING, "race-between-ranks", "reads message"),
        (TRUSTS_WAIT, "race-between-ranks", "reads message"),
    ],
)
def test_a_mistake_is_both_a_wrong_number_and_a_finding(mistake, rule, marker, chip):
    assert not is_right(exchange(mistake, chip, sanitize=False))
    findings = exchange(mistake, chip).findings
    assert {(each["rule"], each["severity"]) for each in findings} == {(rule, "error")}
    lines = [[place["line"] for place in each["places"]] for each in findings]
    assert [marked_line("batch_write", marker), SENDS] in lines


def test_filling_the_source_after_the_call_is_reported_although_it_comes_in_time():
    outcome = exchange(FILLS_LATE)
    assert is_right(outcome)
    assert ("write-in-flight", marked_line("batch_write", "fills source")) in outcome.at_lines()


def test_ascend910b_skips_an_item_for_the_rank_itself():
    outcome = exchange(OWN_RANK)
    assert is_right(outcome)
    assert {each["severity"] for each in outcome.findings} == {"warning"}
    assert outcome.at_lines() == {("hccl-usage", SENDS)}


@pytest.mark.parametrize(
    ("mistake", "chip", "words"),
    [
        (WRONG_RANK, "a2", "item 0 of BatchWrite must write into a window of rank 2"),
        (FROM_WORKSPACE, "a2", "item 0 of BatchWrite must send from a window of rank 0"),
        (FROM_WORKSPACE, "a3", "would send bytes 0..8224 of workspace, which has 4096"),
        (SECOND_QUEUE, "a3", "does not support BatchWrite with queues"),
    ],
)
def test_an_invalid_item_stops_all_ranks(mistake, chip, words):
    outcome = exchange(mistake, chip, sanitize=False)
    assert outcome.errors == [507035] * 3
    assert [words in text for text in outcome.texts] == [True] * 3
    assert {line for _, line in outcome.at_lines()} == {SENDS}
