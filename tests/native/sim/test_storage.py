"""Tensor lists, int4 and the 8-bit floats, as kernels see them."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

BYTES = np.random.default_rng(3).integers(1, 256, 256).astype(np.uint8)
ADDRESSES_ONLY, WITH_SHAPES, ONE_TOO_MANY = range(3)


@pytest.mark.parametrize(
    "dtype", ["int4", "float8_e4m3fn", "float8_e5m2", "float8_e8m0", "hifloat8"]
)
def test_copies_count_and_index_by_element(dtype):
    start = 32 if dtype == "int4" else 64
    expected = np.zeros_like(BYTES)
    expected[start : 2 * start + 32] = BYTES[2 * start : 3 * start + 32]
    result = launch(f"storage.move_{dtype}", BYTES, out=0 * BYTES).output
    np.testing.assert_array_equal(result, expected)


def packed(values):
    nibbles = values.astype(np.uint8) & 15
    return nibbles[::2] | nibbles[1::2] << 4


def test_int4_scalars_are_signed_and_the_first_is_in_the_low_half():
    values = np.arange(-8, 8)
    result = launch("storage.halve_int4_in_reverse", packed(values), out=BYTES[:8]).output
    np.testing.assert_array_equal(result, packed(np.trunc(values / 2).astype(int)[::-1]))


def walk(words, variant):
    y = np.arange(100, 164, dtype=np.int32)
    out = np.zeros(11, np.int32)
    return launch("storage.walk_list", np.array(words, np.uint64), y, out, variant=variant)


@pytest.mark.parametrize("first_high_half", [2, 0], ids=["count", "index"])
def test_a_list_with_shapes(first_high_half):
    words = [56, first_high_half << 32 | 2, 3, 4, 1 << 32 | 2, 5, 6, 0, 48]
    assert walk(words, WITH_SHAPES).output.tolist() == [2, 100, 0, 3, 4, 101, 112, 1, 5, 6, 113]


def test_a_list_of_addresses_only():
    words = [24, 3 << 32, 0xFFFFFFFF, 8, 0, 40]
    assert walk(words, ADDRESSES_ONLY).output[:4].tolist() == [3, 102, 100, 110]
    for variant, rule, marker in (
        (WITH_SHAPES, "invalid-argument", "asks for a shape"),
        (ONE_TOO_MANY, "out-of-bounds", "asks for a tensor"),
    ):
        assert walk(words, variant).at_lines() == {(rule, marked_line("storage", marker))}


@pytest.mark.parametrize(
    ("variant", "result", "findings"),
    [(0, 14, []), (1, 14, [("invalid-argument", "warning")]), (2, 7, [("out-of-bounds", "error")])],
    ids=["right", "wrong count", "no such axis"],
)
def test_mistakes_that_a_chip_goes_on_after_do_not_stop_the_kernel(variant, result, findings):
    words = np.array([24, 1 << 32 | 1, 7, 0], np.uint64)
    outcome = launch("storage.misdescribed_list", words, variant=variant)
    assert (outcome.errors, outcome.outputs[0][0]) == ([0], result)
    assert [(each["rule"], each["severity"]) for each in outcome.findings] == findings
