"""Nothing orders a cube core's pipes but the kernel, and each flag that it lacks is named."""

import numpy as np
import pytest
from support.sim_bench import KERNELS, launch

RANDOM = np.random.default_rng(20)
A = RANDOM.integers(-4, 5, (32, 16)).astype(np.float16)
B = RANDOM.integers(-4, 5, (16, 16)).astype(np.float16)
SOURCE = (KERNELS / "cube_pipes.cpp").read_text().splitlines()


def run(kernel, variant=0, task="aic"):
    out = np.zeros((32, 16), np.float32)
    return launch(f"cube_pipes.{kernel}", A, B, out, variant=variant, task=task)


def line_of(marker):
    (number,) = (n for n, line in enumerate(SOURCE, 1) if f"// <{marker}>" in line)
    return number


def leads_with(outcome, rule, marker, words):
    return any(
        (f["rule"], f["places"][0]["line"]) == (rule, line_of(marker)) and words in f["message"]
        for f in outcome.leading
    )


def test_correct_kernels_are_silent_and_right():
    np.testing.assert_array_equal(run("flags").output, A @ B)
    np.testing.assert_array_equal(run("other_paths").output[:16], A[:16] @ B.T)
    np.testing.assert_array_equal(run("queues").output, A @ B.T + B[0])
    np.testing.assert_array_equal(run("tails").output[:5, :7], A[:5] @ B[:7].T)
    expected = np.tile(A[:16] @ B, (2, 1))
    np.testing.assert_array_equal(run("to_vector_cores", task="mix_aic_1_2").output, expected)


LEFT_OUT = {
    "flags": "MTE1_MTE2 MTE2_MTE1 M_MTE1 MTE1_M FIX_M M_FIX",
    "other_paths": "MTE2_FIX MTE2_MTE3 FIX_MTE2 MTE3_MTE2 PIPE_MTE2 MTE2_M FIX_S",
}


@pytest.mark.parametrize(
    ("kernel", "variant", "flag"),
    [(k, n, flag) for k, flags in LEFT_OUT.items() for n, flag in enumerate(flags.split(), 1)],
)
def test_a_missing_flag_is_named(kernel, variant, flag):
    outcome = run(kernel, variant)
    words = f"<{flag}>" if flag.startswith("PIPE") else f" {flag} flag"
    assert leads_with(outcome, "race-between-pipes", flag, words), outcome.texts


@pytest.mark.parametrize(
    ("variant", "position", "flag"),
    [(1, "A1", "MTE2_MTE1"), (2, "A2", "MTE1_M"), (3, "CO1", "M_FIX")],
)
def test_a_queue_orders_its_two_pipes(variant, position, flag):
    outcome = run("queues", variant)
    assert leads_with(outcome, "race-between-pipes", position, f" {flag} flag"), outcome.texts


def test_a_cross_core_flag_covers_only_its_pipe():
    outcome = run("to_vector_cores", 1, "mix_aic_1_2")
    assert leads_with(outcome, "race-between-cores", "PIPE_FIX", "PIPE_FIX"), outcome.texts


@pytest.mark.parametrize(
    ("variant", "load"), [(1, "rows"), (2, "columns"), (3, "columns"), (4, "columns")]
)
def test_the_padding_of_a_tail_is_reported_only_in_a_result(variant, load):
    outcome = run("tails", variant)
    assert leads_with(outcome, "uninitialized", load, "when LoadData read them"), outcome.texts


def test_a_load_must_stay_in_its_buffer():
    outcome = run("queues", 4)
    words = "writes bytes 0..512 of a buffer in L0A that has 256"
    assert leads_with(outcome, "out-of-bounds", "small", words), outcome.texts


def test_a_buffer_past_the_end_is_an_error_once_it_is_touched():
    for variant, severity in enumerate(("warning", "fatal")):
        (finding,) = run("too_much", variant).findings
        assert (finding["severity"], finding["places"][0]["line"]) == (
            severity,
            line_of("too much"),
        )
        assert "L0A overflow" in finding["message"]


def test_a_tpipe_holds_three_flags_for_matmul():
    assert run("flags_of_the_pipe", 0).output.view(np.int32)[0, 0] == 3
    assert leads_with(run("flags_of_the_pipe", 1), "unpaired-flag", "pipe", "M_MTE1 1")
    assert leads_with(run("flags_of_the_pipe", 2), "unpaired-flag", "set again", "AllocEventID")
    assert run("flags_of_the_pipe", 3).texts == []
