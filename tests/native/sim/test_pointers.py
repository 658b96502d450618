"""Loads and stores through plain pointers reach the sanitizer like any other access."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import sim_bench
from support.sim_bench import launch, marked_line

ON_ONE_CORE = {
    "store_past_output": "out-of-bounds",
    "load_past_input": "out-of-bounds",
    "store_past_buffer": "out-of-bounds",
    "store_past_ub": "out-of-bounds",
    "structure_past_output": "out-of-bounds",
    "structure_from_a_call": "out-of-bounds",
    "structure_by_value": "out-of-bounds",
    "memcpy_past_output": "out-of-bounds",
    "store_after_free": "use-after-free",
    "load_of_unwritten": "uninitialized",
    "half_of_unwritten": "uninitialized",
    "half_by_value": "uninitialized",
    "structure_of_unwritten": "uninitialized",
    "kept_reference": "race-between-pipes",
    "load_before_the_copy_ends": "race-between-pipes",
}
ON_TWO_CORES = {
    "load_without_a_barrier": "race-between-cores",
    "store_without_a_clean": "stale-cache",
    "stores_to_one_line": "shared-cache-line",
    "spin_without_a_clean": "stale-cache",
}


@pytest.mark.parametrize(("kernel", "rule"), (ON_ONE_CORE | ON_TWO_CORES).items())
def test_rule(kernel, rule):
    blocks = 1 + (kernel in ON_TWO_CORES)
    options = {"y": np.ones(5, np.int32), "blocks": blocks, "auto_sync": False}
    options["out_has_values"] = kernel == "spin_without_a_clean"
    for seed in range(2 * blocks):
        assert launch(f"pointers.{kernel}", seed=seed, **options).texts == []
        outcome = launch(f"pointers.{kernel}", variant=1, seed=seed, **options)
        lines = {
            (finding["rule"], place["file"].rpartition("/")[2], place["line"])
            for finding in outcome.findings
            for place in finding["places"]
        }
        assert (rule, "pointers.cpp", marked_line("pointers", kernel)) in lines, outcome.texts
        assert all(finding["severity"] != "warning" for finding in outcome.findings)


@pytest.mark.parametrize("sanitize", [True, False])
def test_a_stray_store_stops_the_kernel_before_it_is_made(sanitize):
    outcome = launch("pointers.structure_past_output", variant=1, sanitize=sanitize)
    assert "a plain pointer writes bytes 3768..4104 of out, which has 4096" in outcome.texts[0]
    assert outcome.errors == [507035]
    np.testing.assert_array_equal(outcome.outputs[0], np.arange(1024))


@pytest.mark.parametrize("start", range(4), ids=["0", "get_imm", "GetPhyAddr", "its low half"])
def test_pointers_into_ub_move_the_right_bytes(start):
    x = np.random.default_rng(0).integers(0, 2**30, 128, np.int32)
    output = launch("pointers.through_ub", x, out=0 * x, variant=start, auto_sync=False).output
    np.testing.assert_array_equal(output, [x[0] + 1, *x[1:]])


def test_the_kernels_own_variables_are_not_checked():
    assert launch("pointers.own_memory").output[0] == 4 + 30 + ord("a")


@pytest.mark.parametrize("sanitize", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_a_plain_store_to_a_window_arrives(sanitize, seed):
    x = np.arange(3 * 42).reshape(3, 42)
    options = {"out": 0 * x[0], "ranks": 3, "sanitize": sanitize, "seed": seed}
    outcome = launch("pointers.structure_to_a_peer", x, **options)
    assert outcome.texts == []
    np.testing.assert_array_equal(outcome.outputs, np.roll(x, 1, 0))


def test_a_race_between_ranks_has_the_lines_of_both_pointers():
    findings = launch("pointers.structure_to_a_peer", ranks=2, variant=1).findings
    lines = [marked_line("pointers", f"{verb} the letter") for verb in ("reads", "writes")]
    found = [(each["rule"], [place["line"] for place in each["places"]]) for each in findings]
    assert found == [("race-between-ranks", lines)] * 2


def test_a_pointer_that_may_be_an_absent_argument_is_a_warning(monkeypatch):
    absent, copy = np.zeros(0), sim_bench.aligned_copy
    null = SimpleNamespace(ctypes=SimpleNamespace(data=None), nbytes=0)
    monkeypatch.setattr(
        sim_bench, "aligned_copy", lambda each: null if each is absent else copy(each)
    )
    outcome = launch("pointers.stores_through_y", y=absent)
    assert outcome.at_lines() == {("null-pointer", marked_line("pointers", "stores_through_y"))}
    assert outcome.texts[0].startswith("warning") and "such as y" in outcome.texts[0]
    assert launch("pointers.stores_through_y", y=absent, variant=1).texts == []
