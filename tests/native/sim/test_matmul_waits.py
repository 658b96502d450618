"""A vector core's asynchronous products finish late, so that a missing wait shows."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

RANDOM = np.random.default_rng(20)
A, B = (RANDOM.integers(1, 9, (32, 32)).astype(np.float16) for _ in range(2))
PRODUCT = A.astype(np.float32) @ B
IN_TILES = PRODUCT.reshape(2, 16, 2, 16).transpose(2, 0, 1, 3).reshape(32, 32)


def run(kernel, variant=0, a=A, **settings):
    task = "mix_aic_1_2" if kernel == "handed_over" else "mix_aic_1_1"
    return launch(
        f"matmul_waits.{kernel}", a, B, 0 * PRODUCT, variant=variant, task=task, **settings
    )


def expected_of(kernel):
    return IN_TILES if kernel.startswith("tiles") else PRODUCT


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("kernel", "variant"),
    [
        ("whole", 0),
        ("batch", 0),
        ("covered_by_a_later_one", 0),
        ("input_reused", 0),
        ("handed_over", 0),
        ("last_tile_stored_late", 0),
        ("tiles_in_workspace", 0),
        ("tiles_to_ub", 0),
        ("tiles_to_ub", 2),
        ("signals", 0),
    ],
)
def test_a_kernel_that_waits_is_right_and_clean(kernel, variant, seed):
    np.testing.assert_array_equal(run(kernel, variant, seed=seed).output, expected_of(kernel))


def leading_lines(outcome):
    return {
        (finding["rule"], *(place["line"] for place in finding["places"]))
        for finding in outcome.leading
    }


def lines(*markers):
    return (marked_line("matmul_waits", marker) for marker in markers)


@pytest.mark.parametrize(
    ("kernel", "variant", "rule", "culprit", "other"),
    [
        ("whole", 1, "read-before-wait", "reads", "starts whole"),
        ("whole", 2, "read-before-wait", "reads", "starts whole"),
        ("whole", 3, "read-before-wait", "peeks", "starts whole"),
        ("batch", 1, "read-before-wait", "reads", "starts batch"),
        ("covered_by_a_later_one", 1, "read-before-wait", "second", "starts first"),
        ("input_reused", 1, "write-in-flight", "writes", "starts on a copy"),
        ("handed_over", 1, "read-before-wait", "reads", "hands over"),
        ("last_tile_stored_late", 1, "read-before-wait", "reads", "stores"),
        ("tiles_in_workspace", 1, "read-before-wait", "reads", "starts tiles"),
        ("tiles_to_ub", 1, "race-between-pipes", "adds", "starts copy"),
    ],
)
def test_a_missing_wait_is_found_by_line(kernel, variant, rule, culprit, other):
    assert leading_lines(run(kernel, variant)) == {(rule, *lines(culprit, other))}


@pytest.mark.parametrize(
    "kernel",
    [
        "whole",
        "batch",
        "input_reused",
        "handed_over",
        "last_tile_stored_late",
        "tiles_in_workspace",
    ],
)
def test_a_missing_wait_gives_wrong_numbers_without_the_sanitizer(kernel):
    assert (run(kernel, 1, sanitize=False).output != expected_of(kernel)).any()


def test_a_signal_and_its_wait_come_in_pairs():
    assert leading_lines(run("signals", 1)) == {("unpaired-flag", *lines("signals"))}
    outcome = run("signals", 2, sanitize=False)
    assert leading_lines(outcome) == {("unpaired-flag", *lines("waits in vain"))}
    assert "waitIterateAll" in outcome.texts[0]


def test_a_late_store_reaches_the_window_of_a_peer():
    outcome = run("into_a_window", a=np.stack([A, 2 * A]), ranks=2)
    assert (outcome.texts, outcome.errors) == ([], [0, 0])
    np.testing.assert_array_equal(outcome.outputs, [2 * PRODUCT, PRODUCT])
