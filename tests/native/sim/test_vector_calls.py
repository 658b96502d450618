"""Each vector call against numpy."""

import math

import ml_dtypes
import numpy as np
import pytest
from support.sim_bench import launch

TYPES = {
    "half": np.float16,
    "float": np.float32,
    "bfloat16_t": ml_dtypes.bfloat16,
    "int8_t": np.int8,
    "int16_t": np.int16,
    "int32_t": np.int32,
}
NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = range(7)


def operands(dtype):
    scale = 3000 if np.issubdtype(dtype, np.integer) else 2
    return (np.random.default_rng(5).normal(size=(3, 512)) * scale).astype(dtype)


def call(name, a, b, d, variant=0):
    return launch(f"vector.{name}", a, b, d, variant=variant, out_has_values=True).output


def assert_matches(actual, expected):
    if np.issubdtype(actual.dtype, np.integer):
        np.testing.assert_array_equal(actual, expected)
    else:
        epsilon = np.finfo(actual.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=4 * epsilon, atol=4 * epsilon)


ELEMENTWISE = {
    **{
        name: lambda a, b, d, function=function: function(a)
        for name, function in {
            "Abs_half": np.abs,
            "Exp_half": np.exp,
            "Ln_float": np.log,
            "Reciprocal_float": np.reciprocal,
            "Sqrt_float": np.sqrt,
            "Not_int16_t": np.invert,
            "Log2_float": np.log2,
            "Log10_float": np.log10,
            "Sin_float": np.sin,
            "Cos_float": np.cos,
            "Tan_float": np.tan,
            "Asin_float": np.arcsin,
            "Acos_float": np.arccos,
            "Atan_float": np.arctan,
            "Sinh_float": np.sinh,
            "Cosh_float": np.cosh,
            "Tanh_float": np.tanh,
            "Asinh_float": np.arcsinh,
            "Acosh_float": np.arccosh,
            "Atanh_float": np.arctanh,
            "Erf_float": np.vectorize(math.erf),
            "Erfc_float": np.vectorize(math.erfc),
            "Floor_float": np.floor,
            "Ceil_float": np.ceil,
            "Round_float": np.rint,
            "Trunc_float": np.trunc,
            "Sign_float": np.sign,
        }.items()
    },
    "Relu_float": lambda a, b, d: np.maximum(a, 0),
    "Relu_int32_t": lambda a, b, d: np.maximum(a, 0),
    "Rsqrt_float": lambda a, b, d: a**-0.5,
    "Sigmoid_float": lambda a, b, d: 1 / (1 + np.exp(-a)),
    "Silu_float": lambda a, b, d: a / (1 + np.exp(-a)),
    "Gelu_float": lambda a, b, d: a / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (a + 0.044715 * a**3))),
    "Frac_float": lambda a, b, d: np.modf(a)[0],
    "Add_half": lambda a, b, d: a + b,
    "Add_int32_t": lambda a, b, d: a + b,
    "Sub_float": lambda a, b, d: a - b,
    "Sub_int16_t": lambda a, b, d: a - b,
    "Mul_half": lambda a, b, d: a * b,
    "Mul_int16_t": lambda a, b, d: a * b,
    "Div_float": lambda a, b, d: a / b,
    "Max_float": lambda a, b, d: np.maximum(a, b),
    "Max_int32_t": lambda a, b, d: np.maximum(a, b),
    "Min_half": lambda a, b, d: np.minimum(a, b),
    "Min_int16_t": lambda a, b, d: np.minimum(a, b),
    "And_int16_t": lambda a, b, d: a & b,
    "Or_int16_t": lambda a, b, d: a | b,
    "Xor_int16_t": lambda a, b, d: a ^ b,
    "AddRelu_float": lambda a, b, d: np.maximum(a + b, 0),
    "SubRelu_float": lambda a, b, d: np.maximum(a - b, 0),
    "MulAddDst_float": lambda a, b, d: a * b + d,
    "FusedMulAdd_float": lambda a, b, d: a * d + b,
    "FusedMulAddRelu_float": lambda a, b, d: np.maximum(a * d + b, 0),
    "Power_float": lambda a, b, d: a**b,
    "Fmod_float": lambda a, b, d: np.fmod(a, b),
    "Adds_half": lambda a, b, d: a + 3,
    "Muls_int32_t": lambda a, b, d: a * 3,
    "Maxs_float": lambda a, b, d: np.maximum(a, 3),
    "Mins_float": lambda a, b, d: np.minimum(a, 3),
    "ShiftLeft_int16_t": lambda a, b, d: a << 3,
    "ShiftRight_int32_t": lambda a, b, d: a >> 3,
    "LeakyRelu_float": lambda a, b, d: np.where(a < 0, 3 * a, a),
    "Axpy_float": lambda a, b, d: 3 * a + d,
    "ClampMax_float": lambda a, b, d: np.minimum(a, 3),
    "Power_int32_t": lambda a, b, d: a**3,
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_a_counted_call_computes_its_elements_and_leaves_the_rest(name):
    a, b, d = operands(TYPES[name.split("_", 1)[1]])
    if name.startswith(("Asin_", "Acos", "Atanh")):  # they warn of inputs outside their range
        a = np.copysign(np.abs(a) % 0.9 + 0.01, a) + 2 * name.startswith("Acosh")
    with np.errstate(invalid="ignore"):
        expected = ELEMENTWISE[name](a, b, d)
    actual = call(name, a, b, d)
    assert_matches(actual[:500], expected[:500])
    np.testing.assert_array_equal(actual[500:], d[500:])


def at(d, index, values):
    changed = d.copy()
    changed[index] = values
    return changed


def leading(d, values):
    return at(d, slice(np.size(values)), np.ravel(values))


TEN_OF_TWO = np.r_[0:10, 64:74]
PATTERNS = {
    "operator_times": ("float", lambda a, b, d: a * b),
    "first_ten_of_two_repeats": ("float", lambda a, b, d: at(d, TEN_OF_TWO, (a + b)[TEN_OF_TWO])),
    "every_other_by_bits": ("half", lambda a, b, d: at(d, np.s_[::2], abs(a[::2]))),
    "strided_blocks": ("float", lambda a, b, d: leading(d, a.reshape(-1, 8)[:32:2])),
    "accumulating_repeats": ("int32_t", lambda a, b, d: leading(d, d[:64] + sum(a.reshape(8, 64)))),
    "counter_mode": ("float", lambda a, b, d: leading(d, (a * b)[:100])),
    "copy_counts_each_repeat": (
        "float",
        lambda a, b, d: at(d, np.r_[0:100, 128:228, 256:356], a[np.r_[0:100, 160:260, 320:420]]),
    ),
    "copy_counts_strided_blocks": (
        "half",
        lambda a, b, d: at(d, np.r_[0:20, 32:52], a[np.r_[0:16, 48:52, 128:144, 176:180]]),
    ),
    "internal_mask": ("half", lambda a, b, d: at(d, np.r_[0:70, 129, 130], 7)),
    "sums_along_rows": (
        "half",
        lambda a, b, d: (
            a.reshape(8, 64).cumsum(1, np.float32)[np.r_[0:7, 6]].astype(a.dtype).ravel()
        ),
    ),
    "sums_down_columns": ("float", lambda a, b, d: leading(d, a[:480].reshape(20, 24).cumsum(0))),
    "scalar_helpers": (
        "int32_t",
        lambda a, b, d: np.minimum(a, 5) + 3 * np.maximum(a, b) + np.arange(512) // 7 * 7,
    ),
    "mask_register": ("float", lambda a, b, d: at(d, np.r_[0:3, 64:67], 7)),
    "copy_in_ub": ("half", lambda a, b, d: leading(d, a[np.r_[0:16, 32:48]])),
    "reduce_sum": ("int32_t", lambda a, b, d: leading(d, a[:333].sum())),
    "whole_reduce_min": (
        "float",
        lambda a, b, d: at(d, np.s_[:16:2], a.reshape(8, 64)[:, :50].min(1)),
    ),
    "whole_reduce_sum": ("float", lambda a, b, d: leading(d, pairwise_sum(a.reshape(8, 64)))),
    "block_reduce_max": ("half", lambda a, b, d: leading(d, a.reshape(-1, 16).max(1))),
    "pair_reduce_sum": ("float", lambda a, b, d: leading(d, a[::2] + a[1::2])),
    "mean_of_rows": ("float", lambda a, b, d: leading(d, a.reshape(4, 128)[:, :100].mean(1))),
    "select_smaller": ("float", lambda a, b, d: np.minimum(a, b)),
    "select_scalar": ("half", lambda a, b, d: np.where(a >= 0, b, 9)),
    "keep_odd": ("float", lambda a, b, d: at(leading(d, a[1::2]), 511, 256)),
    "keep_positive": ("float", lambda a, b, d: leading(d, a[:300][a[:300] > 0])),
    "gather_reversed": ("int32_t", lambda a, b, d: a[::-1]),
    "blocks_of_each": ("float", lambda a, b, d: a[:64].repeat(8)),
    "broadcast_columns": ("float", lambda a, b, d: a[:4].repeat(128)),
    "broadcast_rows": ("float", lambda a, b, d: np.tile(a[:128], 4)),
    "transpose": ("half", lambda a, b, d: leading(d, a[:256].reshape(16, 16).T)),
}


def pairwise_sum(rows):
    return rows if rows.shape[1] == 1 else pairwise_sum(rows[:, ::2] + rows[:, 1::2])


@pytest.mark.parametrize("name", PATTERNS)
def test_masks_strides_reductions_and_layouts(name):
    type_name, reference = PATTERNS[name]
    a, b, d = operands(TYPES[type_name])
    assert_matches(call(name, a, b, d), reference(a, b, d))


def test_reduce_max_stores_the_first_index_as_an_integer():
    a, b, d = operands(np.float32)
    a[[77, 200, 400]] = 50, 50, 60
    result = call("reduce_max_with_index", a, b, d)
    assert (result[0], result.view(np.uint32)[1]) == (50, 77)


@pytest.mark.parametrize("variant", [0, 1], ids=["Sort32 and MrgSort", "Sort"])
def test_sorting_is_descending_and_stable(variant):
    a, b, d = np.round(operands(np.float32))
    order = np.argsort(-a[:128], kind="stable")
    result = call("sort_and_merge", a, b, d, variant)
    np.testing.assert_array_equal(result[:128], a[order])
    np.testing.assert_array_equal(result[128:256].view(np.uint32), order)


def test_a_widening_cast_takes_half_a_repeat_of_its_source():
    a, b, _ = operands(np.float16)
    d = np.zeros(512, np.float32)
    np.testing.assert_array_equal(call("widening_repeats", a, b, d), leading(d, a[:192]))


def test_scalar_halves_round_as_numpy_does_down_to_subnormals_and_up_to_infinity():
    a, b, d = np.random.default_rng(1).integers(0, 1 << 16, (3, 512), np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        expected = (a.astype(np.float32) * b).astype(np.float16)
    np.testing.assert_array_equal(call("scalar_halves", a, b, d), expected)


def cast(to, source, values, mode):
    a = np.resize(np.array(values, TYPES[source]), 512)
    result = call(f"Cast_{to}_{source}", a, a, np.zeros(512, TYPES[to]), mode)
    return result[: len(values)].astype(np.float64).tolist()


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (RINT, [2, 4, -2, -3]),
        (FLOOR, [2, 3, -3, -3]),
        (CEIL, [3, 4, -2, -2]),
        (ROUND, [3, 4, -3, -3]),
        (TRUNC, [2, 3, -2, -2]),
    ],
)
def test_each_rounding_mode(mode, expected):
    values = np.array([2.5, 3.5, -2.5, -2.75])
    assert cast("int32_t", "float", values, mode) == expected
    assert cast("float", "float", values, mode) == expected
    # At these magnitudes the narrow types step by one, and float by two.
    for to, first in (("half", 1024), ("bfloat16_t", 128)):
        shift = np.sign(values) * first
        assert cast(to, "float", values + shift, mode) == list(expected + shift)
    shift = np.sign(values) * 2**23
    assert cast("float", "int32_t", 4 * (values + shift), mode) == list(4 * (expected + shift))


def test_casts_at_the_limits():
    assert cast("int8_t", "half", [300, -300, np.nan, np.inf], NONE) == [127, -128, 0, 127]
    assert cast("half", "float", [1e6, -1e6], FLOOR) == [65504, -np.inf]
    assert cast("half", "float", [1024.25, 1025.25, 1026], ODD) == [1025, 1025, 1026]
    assert cast("half", "float", [1e-9], CEIL) == [2**-24]
    assert cast("float", "half", [2**-24, -65504], NONE) == [2**-24, -65504]


def test_a_rounding_mode_that_the_chip_lacks_is_reported():
    a = np.ones(512, np.float32)
    d = np.zeros(512, ml_dtypes.bfloat16)
    outcome = launch("vector.Cast_bfloat16_t_float", a, a, d, variant=NONE, out_has_values=True)
    (text,) = outcome.texts
    assert "Cast from float32 to bfloat16 needs a rounding mode" in text
