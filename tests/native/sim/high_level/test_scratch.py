"""Planted misuses of scratch space, each beside its correct twin."""

import numpy as np
import pytest
from support.high_level_bench import normal, run
from support.sim_bench import marked_line

X = {1: normal(np.float32, 1024)}
LOST = {("error", "uninitialized")}


def line(marker):
    return marked_line("high_level/elementary", marker)


def test_a_small_buffer_fails_at_the_call_with_the_bytes_needed():
    result = run("elementary.Sum_float", X, 1, 1024, 1024, scratch=32)
    result.assert_needs(64)
    assert result.outcome.at_lines() == {("scratch-too-small", line("sum"))}
    assert not run("elementary.Sum_float", X, 1, 1024, 1024, scratch=64).rules


def test_it_stops_the_kernel_without_the_sanitizer():
    outcome = run("elementary.Sum_float", X, 1, 1024, 1024, scratch=32, sanitize=False).outcome
    assert outcome.errors != [0]


@pytest.mark.parametrize(
    ("kernel", "needed"), [("Erf_float", 384), ("Tanh_half", 256), ("Power_float", 768)]
)
def test_less_than_the_documented_size_passes_where_cann_works_with_it(kernel, needed):
    assert not run(f"elementary.{kernel}", X, 500, scratch=needed).rules
    run(f"elementary.{kernel}", X, 500, scratch=needed - 32).assert_needs(needed)


def test_a_call_without_a_buffer_needs_free_ub():
    assert not run("elementary.free_ub", X, 500, free=512).rules
    result = run("elementary.free_ub", X, 500, free=480)
    result.assert_needs(384)
    assert "only 352 bytes of UB free" in result.outcome.texts[0]


def test_live_data_is_lost_only_where_the_call_writes():
    result = run("elementary.live_data", X, 0)
    assert result.rules == LOST
    assert "Tanh's scratch space" in result.outcome.texts[0]
    assert np.isnan(result.unchecked(3, np.float32, 64)).all()
    assert (run("elementary.live_data", X, 64).slot(3, np.float32, 64) == 1).all()


def test_the_popped_buffer_is_the_free_ub():
    assert run("elementary.popped", X, 0, free=1024).slot(0, np.float32, 1) == (1024 - 128) // 4
    assert run("elementary.popped", X, 1, free=1024).rules == LOST


def test_a_reused_source_is_spoiled():
    assert not run("elementary.reused_source", X, 0).rules
    for result in (
        run("elementary.reused_source", X, 1),
        run("elementary.reused_rows", X, 4, 32, scratch=0),
    ):
        assert result.rules == LOST
        assert np.isnan(result.unchecked(1, np.float32, 64)).all()
        assert np.isfinite(result.unchecked(0, np.float32, 32)).all()


def test_scratch_races_like_any_other_memory():
    assert run("elementary.scratch_being_loaded", X, 0).rules == {("error", "race-between-pipes")}
    assert not run("elementary.scratch_being_loaded", X, 1).rules


def test_overlaps():
    assert run("elementary.silu_in_place", X, 1).rules == {("error", "overlap")}
    assert not run("elementary.silu_in_place", X, 0).rules
    assert run("elementary.scratch_on_result", X).rules == {("error", "overlap")}


def test_sort_needs_room_for_its_records():
    assert not run("elementary.sort", X, scratch=1024).rules
    run("elementary.sort", X, scratch=512).assert_needs(1024)


def test_padding_spoils_only_its_own_results():
    assert not run("elementary.padded_tail", X, 60).rules
    assert run("elementary.padded_tail", X, 61).rules == LOST
