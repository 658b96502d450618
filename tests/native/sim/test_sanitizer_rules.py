"""Each rule stays silent on a correct kernel, and speaks at the right line when it is broken."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

WITHOUT_AUTO_SYNC = ("vector_after_vector", "scalar_after_load", "store_after_scalar")
ON_ONE_CORE = {
    **dict.fromkeys(WITHOUT_AUTO_SYNC, "race-between-pipes"),
    "overlapping_stores": "race-between-pipes",
    "flag_set_twice": "unpaired-flag",
    "flag_left_set": "unpaired-flag",
    "flag_of_another_id": "unpaired-flag",
    "cross_core_flag_left_set": "unpaired-flag",
    "shifted_in_place": "overlap",
    "mask_too_long": "invalid-argument",
    "padding_in_a_sum": "uninitialized",
    "padding_in_a_running_sum": "uninitialized",
    "load_past_the_padding": "out-of-bounds",
    "atomic_add_to_nothing": "uninitialized",
    "second_pipe": "queue-misuse",
    "full_queue": "queue-misuse",
}
ON_TWO_CORES = {
    "store_left_in_cache": "stale-cache",
    "load_from_stale_cache": "stale-cache",
    "one_cache_line": "shared-cache-line",
    "flag_in_gm": "race-between-cores",
    "input_as_scratch": "race-between-cores",
}


@pytest.mark.parametrize(("kernel", "rule"), (ON_ONE_CORE | ON_TWO_CORES).items())
def test_rule(kernel, rule):
    options = {
        "y": np.ones(5, np.int32),
        "blocks": 1 + (kernel in ON_TWO_CORES),
        "auto_sync": kernel not in WITHOUT_AUTO_SYNC,
    }
    for seed in range(4):
        assert launch(f"rules.{kernel}", seed=seed, **options).texts == []
        outcome = launch(f"rules.{kernel}", variant=1, seed=seed, **options)
        assert [finding["rule"] for finding in outcome.findings] == [rule], outcome.texts
        (finding,) = outcome.findings
        assert finding["severity"] != "warning"
        assert marked_line("rules", kernel) in [place["line"] for place in finding["places"]]


@pytest.mark.parametrize("kernel", WITHOUT_AUTO_SYNC)
def test_what_the_compiler_synchronises_is_no_race(kernel):
    assert launch(f"rules.{kernel}", variant=1).texts == []


def test_overlapping_stores_of_equal_values_only_warn():
    for variant, severity in enumerate(("warning", "error")):
        (finding,) = launch("rules.overlapping_tails", variant=variant, blocks=2).findings
        assert (finding["rule"], finding["severity"]) == ("race-between-cores", severity)
        assert "bytes 32..64 of out" in finding["message"]


def test_repeats_from_many_cores_fold_into_one():
    (finding,) = launch("rules.flag_left_set", variant=1, blocks=48, seed=7).findings
    assert (finding["count"], len(finding["cores"]), finding["seed"]) == (48, 48, 7)
    assert finding["text"].endswith("seen 48 times, on aiv 0-47")


def test_nothing_is_reported_with_the_sanitizer_off():
    assert launch("rules.overlapping_stores", variant=1, sanitize=False).texts == []
