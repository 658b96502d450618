"""Two communicators in one launch, such as an expert-parallel and a tensor-parallel one."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

CROSSED_ORDER, ODD_COUNT, ONE_TRAPS = 1, 2, 3
SEND, SEND_AND_SAY, READ = range(3)
ROW_AND_COLUMN, ROW, COLUMN, COLUMN_AND_ROW = (0, 1), (0,), (1,), (1, 0)
LETTER_LINES = {marked_line("groups", "sends letter"), marked_line("groups", "reads letter")}
SQUARE = np.arange(4).reshape(2, 2)


def on_grid(kernel, grid, *arguments, **options):
    groups = grid.tolist() + grid.T.tolist()
    return launch(f"groups.{kernel}", *arguments, ranks=grid.size, groups=groups, **options)


def sides(finding):
    return {(place["rank"], place["line"]) for place in finding["places"]}


@pytest.mark.parametrize("share_memory", [True, False], ids=["shared", "hosts"])
@pytest.mark.parametrize(
    "grid",
    [[[0, 1, 2], [3, 4, 5]], [[0, 2], [1, 3]], [[0, 1]], [[1], [0]]],
    ids=["2x3", "columns first", "columns of one", "rows of one"],
)
def test_a_collective_on_each_group(grid, share_memory):
    grid = np.array(grid)
    x = np.random.default_rng(1).integers(1, 999, (grid.size, 8), np.int32)
    sums = x[grid].sum(1, dtype=np.int32)
    options = {"blocks": 2, "seed": 1, "launches": 2, "share_memory": share_memory}
    outcome = on_grid("sum_then_gather", grid, x, out=0 * sums, **options)
    assert (outcome.texts, outcome.errors) == ([], [0] * grid.size)
    np.testing.assert_array_equal(outcome.outputs, [sums] * grid.size)


@pytest.mark.parametrize(
    ("mistake", "rule", "words"),
    [
        (CROSSED_ORDER, "deadlock", "they use the groups in different orders"),
        (ODD_COUNT, "hccl-mismatch", "rank 0 has AllGather of 4 elements"),
        (ONE_TRAPS, "trap", "Trap()"),
    ],
)
def test_a_failure_stops_ranks_that_share_no_group_with_the_culprit(mistake, rule, words):
    outcome = on_grid("sum_then_gather", SQUARE, variant=mistake)
    assert outcome.errors == [507035] * 4
    assert {finding["rule"] for finding in outcome.findings} - {"peer-failed"} == {rule}
    assert [words in text for text in outcome.texts] == [True] * 4


def test_the_servers_of_two_groups_are_not_ordered():
    assert on_grid("servers_in_turn", SQUARE).texts == []
    findings = on_grid("servers_in_turn", SQUARE, variant=1).findings
    assert [finding["rule"] for finding in findings] == ["write-in-flight"] * 4


@pytest.mark.parametrize(
    "grid", [SQUARE, SQUARE.T, 3 - SQUARE], ids=["rows", "columns", "reversed"]
)
def test_one_clock_follows_a_signal_through_both_groups(grid):
    sender, reader = grid[0]
    out = np.zeros(8, np.float32)
    outcome = on_grid("word_goes_round", grid, out=out)
    assert outcome.texts == []
    assert outcome.outputs[reader].tolist() == [7] * 8

    findings = on_grid("word_goes_round", grid, out=out, variant=1).findings
    sends, reads = sorted(LETTER_LINES)
    assert findings
    for finding in findings:
        assert finding["rule"] == "race-between-ranks"
        assert sides(finding) == {(sender, sends), (reader, reads)}
        assert f"rank {reader}'s outbound window in group 0" in finding["message"]


def test_a_turn_of_one_group_orders_the_windows_of_the_other():
    options = {"ranks": 2, "groups": [[0, 1], [1, 0]], "out": np.zeros(8, np.float32)}
    outcome = launch("groups.turn_orders_other_windows", **options)
    assert (outcome.texts, [out[0] for out in outcome.outputs]) == ([], [2, 1])
    outcome = launch("groups.turn_orders_other_windows", variant=1, **options)
    assert {rule for rule, _ in outcome.at_lines()} == {"race-between-ranks"}


def test_windows_belong_to_the_communicator_whatever_its_place_in_the_launch():
    launches = list(enumerate([ROW_AND_COLUMN, ROW, COLUMN_AND_ROW, ROW_AND_COLUMN, COLUMN]))
    outcome = on_grid("count_launches", SQUARE, out=np.zeros(5, np.int32), launches=launches)
    assert outcome.texts == []
    assert [out.tolist() for out in outcome.outputs] == [[1, 2, 1, 3, 2]] * 4


@pytest.mark.parametrize(("first", "then"), [(ROW_AND_COLUMN, ROW), (ROW, ROW_AND_COLUMN)])
def test_the_history_of_a_window_survives_new_rank_numbers(first, then):
    def pass_letter(step):
        launches = [(step, first), (READ, then)]
        return on_grid("letter_across_launches", SQUARE.T, launches=launches).findings

    assert pass_letter(SEND_AND_SAY) == []
    findings = pass_letter(SEND)
    assert all("a launch apart" in finding["message"] for finding in findings)
    pairs = {tuple(sorted(rank for rank, _ in sides(finding))) for finding in findings}
    assert pairs == ({(0, 1)} if then == ROW else {(0, 2), (1, 3)})


def test_an_empty_second_group_is_a_mistake_only_if_it_is_used():
    assert launch("groups.second_context", ranks=2).texts == []
    for variant in (1, 2):
        outcome = launch("groups.second_context", ranks=2, variant=variant)
        assert outcome.errors == [507035] * 2
        assert ["a group that is empty in this call" in text for text in outcome.texts] == [
            True
        ] * 2
    read = launch("groups.second_context", ranks=1, variant=1).findings[0]
    assert read["places"][1]["line"] == marked_line("groups", "fetches")


def test_groups_that_form_no_grid_are_refused():
    ring = [[0, 1], [2, 3], [4, 5], [1, 2], [3, 4], [5, 0]]
    assert launch("groups.second_context", ranks=6, groups=ring).errors == [161002] * 6


@pytest.mark.parametrize("sanitize", [True, False])
def test_inter_group_sync_holds_a_transfer_back(sanitize):
    x = np.random.default_rng(2).integers(1, 999, (4, 8), np.int32)
    sums = x[SQUARE].sum(1, dtype=np.int32)
    outcome = on_grid("servers_linked", SQUARE, x, out=0 * sums, sanitize=sanitize)
    assert (outcome.texts, outcome.errors) == ([], [0] * 4)
    np.testing.assert_array_equal(outcome.outputs, [sums] * 4)
    outcome = on_grid("servers_linked", SQUARE, x, out=0 * sums, sanitize=sanitize, variant=1)
    assert (np.array(outcome.outputs) != sums).all()
    assert bool(outcome.findings) == sanitize


@pytest.mark.parametrize(
    ("variant", "words"),
    [(2, "handle 1 of group 0, which no Prepare"), (3, "a transfer that never finishes")],
)
def test_inter_group_sync_needs_a_transfer_that_runs(variant, words):
    outcome = on_grid("servers_linked", SQUARE, variant=variant)
    assert outcome.errors == [507035] * 4
    assert any(words in text for text in outcome.texts)
