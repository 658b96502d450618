"""Hccl collectives and peer windows."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALLTO_ALL = 2, 6, 7, 10
CONSTANT_FLAG, ONE_HALF, NO_POLLING, FLAG_FIRST, NEVER_SIGNALS = range(1, 6)
ROWS = np.random.default_rng(2).normal(size=(3, 2048)).astype(np.float32)

either_transport = pytest.mark.parametrize("share_memory", [True, False], ids=["shared", "hosts"])


def outputs(kernel, *arguments, **options):
    outcome = launch(f"ranks.{kernel}", *arguments, **options)
    assert outcome.texts == []
    assert not any(outcome.errors)
    return np.array(outcome.outputs)


@either_transport
@pytest.mark.parametrize("collective", [ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALLTO_ALL])
def test_collectives_with_repeat_and_stride(collective, share_memory):
    x = np.random.default_rng(0).integers(1, 999, (3, 3, 24), np.int32)  # rank, block, element
    expected = np.zeros_like(x)
    if collective == ALL_REDUCE:
        expected[:, 0] = x[:, 0].max(0)
    elif collective == ALL_GATHER:
        expected[:] = x[:, 0]
    elif collective == REDUCE_SCATTER:
        expected[:, 0] = x.sum(0)
    else:
        expected[:] = x.swapaxes(0, 1)
    expected[..., 16:] = 0
    options = {"ranks": 3, "blocks": 4, "seed": 1, "share_memory": share_memory}
    result = outputs("collective", x, out=0 * x[0], variant=collective, **options)
    np.testing.assert_array_equal(result, expected)


def test_allto_all_with_uneven_blocks():
    x = np.random.default_rng(0).integers(1, 999, (3, 3, 8), np.int32)
    options = {"ranks": 3, "is_a3": True}
    counts = 2 * (np.add.outer(range(3), range(3)) % 3)
    expected = np.where(np.arange(8) < counts[..., None], x.swapaxes(0, 1), 0)
    np.testing.assert_array_equal(outputs("uneven", x, out=0 * x[0], **options), expected)
    assert "ascend910b does not have it" in launch("ranks.uneven", x, ranks=3).texts[0]
    texts = launch("ranks.uneven", x, variant=1, **options).texts
    assert ["rank 2 sends 8 bytes to rank 0, which expects 12" in t for t in texts] == [True] * 3


@pytest.mark.parametrize("variant", range(3))
def test_an_unwritten_block_for_the_rank_itself_matters_only_if_it_is_kept(variant):
    options = {"out": np.zeros(16, np.int32), "ranks": 2, "variant": variant}
    outcome = launch("ranks.own_block_left_out", **options)
    unwritten = {("uninitialized", marked_line("ranks", "exchanges"))}
    assert outcome.at_lines() == (unwritten if variant else set())
    assert (np.array(outcome.outputs) == 7).all() == (variant == 0)


def test_a_wait_on_a_core_that_has_prepared_nothing_is_only_a_warning():
    options = {"out": np.zeros(16, np.int32), "ranks": 2, "task": "mix_aic_1_1"}
    outcome = launch("ranks.own_block_left_out", **options)
    assert outcome.at_lines() == {("hccl-usage", marked_line("ranks", "waits for nothing"))}
    assert all(text.startswith("warning") for text in outcome.texts)


def test_a_new_hccl_object_goes_on_after_finalize():
    x = np.arange(16, dtype=np.int32).reshape(2, 8)
    result = outputs("two_sessions", x, out=0 * x[0], ranks=2, blocks=3, seed=2)
    np.testing.assert_array_equal(result, [2 * x.sum(0)] * 2)


def test_a_turn_lands_only_when_it_is_waited_for():
    x = np.array([[1, 2], [10, 20]], np.int32)
    result = outputs("lands_late", x, out=np.zeros(5, np.int32), ranks=2, sanitize=False)
    assert result.tolist() == [[11, 22, 0, 11, 0]] * 2


@pytest.mark.parametrize(
    ("variant", "rule", "words"),
    [
        (1, "hccl-count", "rank 1 ended without Hccl turn 1, which ranks 0, 2 committed"),
        (2, "trap", "Trap()"),
        (3, "hccl-mismatch", "rank 1 has AllGather of 4 elements"),
    ],
)
def test_all_ranks_stop_and_only_the_odd_one_is_blamed(variant, rule, words):
    outcome = launch("ranks.odd_rank_out", variant=variant, ranks=3, sanitize=False)
    assert outcome.errors == [507035] * 3
    (culprit,) = (each for each in outcome.findings if each["rule"] != "peer-failed")
    assert (culprit["rule"], culprit["places"][0]["rank"]) == (rule, 1)
    assert words in culprit["text"]
    assert all("rank 1" in text for text in outcome.texts)


def push(mistake=0, **options):
    options = {"ranks": 3, "blocks": 3, "launches": 3, "variant": mistake, **options}
    return launch("ranks.push_gather", ROWS, out=0 * ROWS, **options)


@either_transport
@pytest.mark.parametrize("seed", range(3))
def test_a_gather_through_windows_is_right_and_clean_over_several_launches(seed, share_memory):
    outcome = push(seed=seed, share_memory=share_memory)
    assert outcome.texts == []
    np.testing.assert_array_equal(outcome.outputs, [ROWS] * 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("mistake", "rule", "markers"),
    [
        (CONSTANT_FLAG, "stale-flag", ("reads flag", "sends flag")),
        (ONE_HALF, "race-between-ranks", ("reads data", "sends data")),
        (NO_POLLING, "race-between-ranks", ("reads data", "sends data")),
        (FLAG_FIRST, "race-between-ranks", ("reads data", "sends data")),
    ],
)
def test_window_mistakes_are_reported_with_both_sides(mistake, rule, markers, seed):
    lines = {marked_line("ranks", marker) for marker in markers}
    found = [each["places"] for each in push(mistake, seed=seed).findings if each["rule"] == rule]
    assert any({a["line"], b["line"]} == lines and a["rank"] != b["rank"] for a, b in found), found


def test_window_writes_land_late_so_not_polling_gives_a_wrong_result():
    outcome = push(NO_POLLING, launches=1, sanitize=False)
    assert not outcome.outputs[0][1:].any()


def test_polling_for_a_flag_that_never_comes_is_a_deadlock():
    outcome = push(NEVER_SIGNALS, launches=1, sanitize=False)
    assert outcome.errors == [507035] * 3
    assert outcome.at_lines() == {("deadlock", marked_line("ranks", "reads flag"))}


def test_atomic_sums_in_a_window_give_all_ranks_the_same_bits():
    result = outputs("atomic_sum", ROWS, out=0 * ROWS[0], ranks=3)
    np.testing.assert_array_equal(result, [ROWS[0] + ROWS[1] + ROWS[2]] * 3)


def test_an_hccl_turn_orders_window_accesses():
    result = outputs("pull_after_turn", out=0 * ROWS[0], ranks=3)
    assert result[:, -1].tolist() == [1, 2, 0]


@pytest.mark.parametrize("clean", range(3), ids=["line", "entire", "DataCacheCleanAndInvalid"])
def test_flags_through_plain_pointers(clean):
    assert outputs("pointer_flag", ranks=3, variant=clean)[:, 0].tolist() == [12, 10, 11]


def test_cleaning_a_line_keeps_all_ranks_atomic_adds():
    assert outputs("pointer_count", ranks=3)[:, 0].tolist() == [3, 3, 3]


def test_the_context_of_ascend910_93_leads_to_all_three_windows():
    assert outputs("context_of_a3", ranks=3, is_a3=True)[:, :3].tolist() == [[1, 1, 1]] * 3


def count_right_windows(file, ranks, offset=0):
    out = np.zeros(2, np.int32)
    return launch(f"{file}.count", out=out, ranks=ranks, is_a3=True, variant=offset, sanitize=False)


@pytest.mark.parametrize(
    ("file", "ranks", "offset"),
    [("context_hidden", 21, 2984), ("context_hidden", 21, 3320), ("context_visible", 64, 2984)],
)
def test_the_table_of_ranks_is_where_either_version_of_cann_has_it(
    file, ranks, offset, monkeypatch
):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    outcome = count_right_windows(file, ranks, offset)
    assert outcome.texts == []
    assert [out.tolist() for out in outcome.outputs] == [[ranks, ranks]] * ranks


def test_too_many_ranks_for_both_tables_are_refused_if_the_layout_is_unknown(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    texts = count_right_windows("context_hidden", 22, 2984).texts
    assert ["above 21 ranks the simulator must know" in text for text in texts] == [True] * 22


@either_transport
def test_the_context_has_the_configured_window_size(share_memory, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "7")
    sizes = outputs("window_size", out=np.zeros(1, np.uint64), ranks=3, share_memory=share_memory)
    assert sizes.ravel().tolist() == [7 << 20] * 3


def test_a_polling_loop_that_repeats_a_store_after_a_time_out_is_still_a_deadlock():
    outcome = launch("ranks.calls_after_timeout", ranks=2, blocks=2, sanitize=False, timeout=60)
    assert sorted(finding["rule"] for finding in outcome.findings) == ["deadlock", "peer-failed"]


@either_transport
def test_one_round_may_write_more_than_one_exchange_carries(share_memory, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    result = outputs("fill_whole_windows", ranks=3, variant=1 << 18, share_memory=share_memory)
    assert result[:, :2].tolist() == [[12, 22], [10, 20], [11, 21]]


@pytest.mark.parametrize(("ranks", "blocks"), [(2, 1), (1, 2)])
def test_a_long_exchange_of_the_same_signal_is_no_deadlock(ranks, blocks):
    heard = outputs("ping_pong", ranks=ranks, blocks=blocks, variant=3000)
    assert heard[:, 0].tolist() == [3000] * ranks
