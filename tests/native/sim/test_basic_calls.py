"""The rarer calls of the basic API against numpy, and the exceptions that CANN's source makes."""

import numpy as np
import pytest
from support.sim_bench import launch


def operands(dtype, scale=2):
    return (np.random.default_rng(7).normal(size=(3, 512)) * scale).astype(dtype)


def call(name, a, b, d, variant=0):
    return launch(f"basic.{name}", a, b, d, variant=variant, out_has_values=True).output


def assert_starts_with(actual, expected, rest):
    expected = np.ravel(expected).astype(actual.dtype)
    np.testing.assert_array_equal(actual, np.concatenate([expected, rest[expected.size :]]))


def test_a_call_can_be_a_template_argument():
    a, b, d = operands(np.float32)
    actual = call("addresses_of_calls", a, b, d)
    np.testing.assert_allclose(actual, (np.arctan(a) + a) * 3, rtol=1e-6)
    assert_starts_with(call("scalar_type_spelled_out", a, b, d), a * 3, d)


def test_the_count_of_and_is_in_16_bit_words():
    a, b, d = operands(np.int32, 1e8)
    assert_starts_with(call("and_counts_words", a, b, d), (a & b)[:100], d)


def test_shift_right_can_round():
    a, b, d = operands(np.int16, 3000)
    assert_starts_with(call("shift_right_rounded", a, b, d), np.floor(a / 32 + 0.5), d)


def test_a_count_survives_the_change_of_mode_and_a_compare():
    a, b, d = operands(np.float32)
    assert_starts_with(call("count_before_mode", a, b, d), (a + b)[:100], d)


def test_saturation_can_be_switched():
    a = np.resize(np.float16([1, -1, 0, 6]), 512)
    b = np.resize(np.float16([0, 0, 0, 2]), 512)
    actual = call("saturating_halves", a, b, a)
    np.testing.assert_array_equal(
        actual[252:260], [65504, -65504, 0, 3, np.inf, -np.inf, np.nan, 3]
    )
    a, b, d = operands(np.int32, 1e6)
    assert_starts_with(call("wrapping_cast", a, b, d.astype(np.int16)), a, d)


@pytest.mark.parametrize("lists", [0, 1, 2], ids=["tensors", "addresses", "addresses-in-ub"])
@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("float", np.float32)])
def test_sixteen_blocks_are_transposed(name, dtype, lists):
    a, b, d = operands(dtype)
    columns = 64 // a.itemsize
    expected = a[: 16 * columns].reshape(16, columns).T
    assert_starts_with(call(f"blocks_{name}", a, b, d, lists), expected, d)


def test_bytes_are_transposed_by_half_blocks():
    a, b, d = operands(np.int8, 30)
    expected = d.reshape(16, 32).copy()
    expected[:, :16] = a.reshape(16, 32)[:, 16:].T
    assert_starts_with(call("blocks_bytes", a, b, d), expected, d)


def test_a_single_repeat_of_a_transpose_starts_one_stride_in():
    a, b, d = operands(np.float16)
    expected = [d[:256], a[:256].reshape(16, 16).T.ravel()]
    assert_starts_with(call("blocks_one_repeat", a, b, d), expected, d)


def test_images_and_blocks_are_rearranged():
    a, b, d = operands(np.float32)
    expected = a[:64].reshape(2, 2, 16).transpose(0, 2, 1)
    assert_starts_with(call("images", a, b, d), expected, d)
    assert_starts_with(call("gather_blocks", a, b, d), a.reshape(64, 8)[::-1], d)


@pytest.mark.parametrize("weighs_each_block", [0, 1])
def test_bilinear_interpolation(weighs_each_block):
    a, b, d = operands(np.float16)
    weights = b[:16].reshape(2, 8, 1) if weighs_each_block else b[:2].reshape(2, 1, 1)
    terms = a[:256].reshape(16, 16)[::-1].reshape(2, 8, 16) * weights
    assert_starts_with(call("interpolate", a, b, d, weighs_each_block), terms[0] + terms[1], d)


def test_casts_of_int4():
    a, b, d = operands(np.float16, 6)
    packed = d.astype(np.int8)
    nibbles = np.clip(np.floor(a), -8, 7).astype(np.int8) & 15
    assert_starts_with(call("to_int4", a, b, packed), nibbles[::2] | nibbles[1::2] << 4, packed)
    used = packed.reshape(4, 128)[:, :64]
    expected = np.stack([used << 4 >> 4, used >> 4], axis=-1)
    assert_starts_with(call("from_int4", packed, packed, d), expected, d)


@pytest.mark.parametrize(
    ("name", "source", "scale", "target", "compute"),
    [
        ("add_relu_cast", np.float32, 2, np.float16, lambda a, b: np.maximum(a + b, 0)),
        ("sub_relu_cast", np.int16, 90, np.int8, lambda a, b: np.clip(a - b, 0, 127)),
        ("mul_cast", np.float16, 15, np.uint8, lambda a, b: np.clip(np.rint(a * b), 0, 255)),
        ("add_deq_relu", np.int32, 9000, np.float16, lambda a, b: np.maximum(a + b, 0) / 4),
    ],
)
def test_calls_that_compute_and_cast(name, source, scale, target, compute):
    a, b, _ = operands(source, scale)
    d = np.ones(512, target)
    assert_starts_with(call(name, a, b, d), compute(a.astype(float), b.astype(float)), d)


def test_quantizing_fills_half_blocks():
    a, b, _ = operands(np.int16, 3000)
    rows = a[:256].reshape(16, 16)
    halves = np.hstack([rows / 32 - 7, rows * np.arange(16) / 256])
    d = np.zeros(512, np.int8)
    assert_starts_with(call("quantize", a, b, d), np.clip(np.rint(halves), -128, 127), d)


def test_select_through_the_register():
    a, b, d = operands(np.float32)
    expected = np.where(np.tile((a > b)[:64], 2), a[:128], b[:128])
    assert_starts_with(call("select_by_register", a, b, d), expected, d)
    assert_starts_with(call("select_scalar_in_register", a, b, d), np.where(a > b, a, b[0]), d)
    assert_starts_with(call("select_address_in_register", a, b, d), np.maximum(a, b), d)


def test_gather_mask_with_a_count_of_zero_keeps_nothing():
    a, b, d = operands(np.float32)
    assert_starts_with(call("keep_none", a, b, d), [0], d)


def test_reductions_leave_registers_as_on_the_chip():
    a, b, d = operands(np.float32)
    assert_starts_with(call("extreme_of_repeats", a, b, d), [a.min(), a.argmin()], d)


def test_the_counted_sum_adds_repeats_in_order_and_the_other_in_pairs():
    a = np.zeros(512, np.float16)
    a[::128] = [2048, 0, 1, 1]  # halves step by 2 from 2048
    assert call("sum_in_order", a, a, a)[[0, 16]].tolist() == [2048, 2050]


def test_the_result_of_a_sum_can_be_stored_without_a_flag():
    a = np.ones(512, np.float32)
    outcome = launch("basic.store_sum_without_flag", a, out=a[:8], auto_sync=False)
    assert outcome.output[0] == 512


def test_scalar_bit_functions():
    a, b, d = operands(np.int32)
    assert_starts_with(call("scalar_bits", a, b, d), [6, 3, 4, -3, 0x3C00], d)


def test_instructions_of_the_compiler():
    a, b, d = operands(np.float32)
    expected = np.concatenate([np.floor(2 * a + b)[:300], d[300:]])
    expected[511] = expected[:200].sum()
    assert_starts_with(call("builtins", a, b, d), expected, d)


def test_copies_that_pad_slice_and_change_the_layout():
    a, b, d = operands(np.float16)
    padded = np.pad(a[:20].reshape(2, 10), [(0, 0), (2, 4)], constant_values=7)
    assert_starts_with(call("pad_from_register", a, b, d), padded, d)
    strips = a.reshape(8, 4, 16).transpose(1, 0, 2)[:3]
    assert_starts_with(call("to_strips", a, b, d), strips, d)
    assert_starts_with(call("from_strips", a, b, d), a.reshape(4, 8, 16).transpose(1, 0, 2), d)
    a, b, d = operands(np.float32)
    assert_starts_with(call("slices", a, b, d), a.reshape(8, 64)[1:6:2, np.r_[3:11, 16:24]], d)


@pytest.mark.parametrize("seed", [0, 3])
def test_blocks_take_turns(seed):
    out = np.zeros(8, np.int32)
    outcome = launch("basic.blocks_take_turns", out=out, blocks=3, out_has_values=True, seed=seed)
    assert outcome.output[0] == 123123


MISTAKES = [
    "Compare of int32 tests for equality whatever the mode",
    "Select does not take int32 on this SoC",
    "Select needs VSEL_TENSOR_SCALAR_MODE if its second source is a scalar",
    "turns the mask 20 of Add into as many set bits",
    "this SoC has no Scatter",
    "Brcb does not take int8 on this SoC",
    "Transpose needs 3072 bytes of scratch here, but its buffer has 512",
    "this Transpose takes NCHW2NHWC",
    "Cast from int16 to int8 does not exist",
    "sets bit 53 of the control register",
]


@pytest.mark.parametrize(("variant", "message"), list(enumerate(MISTAKES)))
def test_what_cann_compiles_and_the_chip_does_not_do_is_reported(variant, message):
    a, b, d = operands(np.int32)
    outcome = launch("basic.mistakes", a, b, d, variant=variant, out_has_values=True)
    (text,) = outcome.texts
    assert message in " ".join(text.split())
