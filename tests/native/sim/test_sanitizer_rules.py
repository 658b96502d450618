"""Each rule stays silent on a correct kernel, and speaks at the right line when it is broken."""

import platform

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

WITHOUT_AUTO_SYNC = ("vector_after_vector", "scalar_after_load", "store_after_scalar")
ON_ONE_CORE = {
    **dict.fromkeys(WITHOUT_AUTO_SYNC, "race-between-pipes"),
    "overlapping_stores": "race-between-pipes",
    "fill_after_scalar_read": "race-between-pipes",
    "load_after_gather_mask": "race-between-pipes",
    "flag_set_twice": "unpaired-flag",
    "flag_set_and_awaited_twice": "unpaired-flag",
    "flag_left_set": "unpaired-flag",
    "flag_of_another_id": "unpaired-flag",
    "cross_core_flag_left_set": "unpaired-flag",
    "shifted_in_place": "overlap",
    "padding_in_a_sum": "uninitialized",
    "padding_of_a_whole_tile": "uninitialized",
    "operand_never_written": "uninitialized",
    "event_id_out_of_range": "invalid-argument",
    "padding_in_a_running_sum": "uninitialized",
    "load_past_the_padding": "out-of-bounds",
    "atomic_add_to_nothing": "uninitialized",
    "second_pipe": "queue-misuse",
    "copied_pipe": "queue-misuse",
    "full_queue": "queue-misuse",
}
ON_TWO_CORES = {
    "store_left_in_cache": "stale-cache",
    "load_from_stale_cache": "stale-cache",
    "one_cache_line": "shared-cache-line",
    "flag_in_gm": "race-between-cores",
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


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        (1, "operator() writes bytes 256..260 of a UB buffer"),
        (2, "operator() reads bytes 256..260 of a UB buffer"),
        (3, "operator() refers to bytes 4096..4100 of out"),
    ],
)
def test_an_access_through_a_reference_is_called_what_it_is(variant, words):
    (finding,) = launch("rules.reference_past_the_end", variant=variant).findings
    assert (finding["rule"], finding["severity"]) == ("out-of-bounds", "error")
    assert words in finding["message"]


def test_a_tensor_longer_than_its_buffer_is_an_error_only_if_the_rest_is_used():
    def severities(variant):
        findings = launch("rules.tensor_longer_than_its_buffer", variant=variant).findings
        return {each["places"][0]["line"]: each["severity"] for each in findings}

    unused = {marked_line("rules", "asks for too much"): "warning"}
    assert severities(0) == unused
    assert severities(1) == unused | {marked_line("rules", "uses too much"): "error"}


def test_a_tensor_that_is_never_freed_is_an_error_only_if_it_is_still_queued():
    for variant, severity in enumerate(("error", "warning")):
        (finding,) = launch("rules.leaks", variant=variant).findings
        assert (finding["rule"], finding["severity"]) == ("leak", severity)


def test_findings_with_different_culprits_are_not_folded():
    lines = launch("rules.race_from_both_sides").at_lines()
    assert lines == {("race-between-pipes", marked_line("rules", m)) for m in ("loads", "stores")}


def test_repeats_from_many_cores_fold_into_one():
    (finding,) = launch("rules.flag_left_set", variant=1, blocks=48, seed=7).findings
    assert (finding["count"], len(finding["cores"]), finding["seed"]) == (48, 48, 7)
    assert finding["text"].endswith("seen 48 times, on aiv 0-47")


def test_nothing_is_reported_with_the_sanitizer_off():
    assert launch("rules.overlapping_stores", variant=1, sanitize=False).texts == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does the division fault")
@pytest.mark.parametrize("sanitize", [False, True])
def test_a_kernel_goes_on_after_a_division_by_zero(sanitize):
    out = np.zeros(7, np.int32)
    assert launch("rules.divisions", out=out, variant=2).output.tolist() == [4] * 6 + [1]
    outcome = launch("rules.divisions", out=out, sanitize=sanitize)
    (finding,) = outcome.findings
    assert (outcome.errors, outcome.outputs[0].tolist()) == ([0], [7] * 6 + [1])
    assert (finding["severity"], finding["count"]) == ("warning", 12)
    assert outcome.at_lines() == {("division-by-zero", marked_line("rules", "divides"))}
