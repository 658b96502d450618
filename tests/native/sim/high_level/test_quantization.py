"""The quantisation calls against numpy, bit for bit."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal
from support.high_level_bench import FLOATS, normal, plan, run


def quantized(x, scale, offset):
    halves = x.astype(np.float16) * np.float16(scale) + np.float16(offset)
    return np.clip(np.rint(halves), -128, 127)


@pytest.mark.parametrize("kind", FLOATS)
def test_quant_works_in_half(kind):
    x = normal(FLOATS[kind], 1000, scale=2)
    least = plan("AscendQuant", x.shape, x.itemsize).least
    result = run(f"tiled.AscendQuant_{kind}", {1: x}, 1000, scratch=least)
    assert_array_equal(result.slot(0, np.int8, 1000), quantized(x, 30, 0.5))
    run(f"tiled.AscendQuant_{kind}", {1: x}, 1000, scratch=32).assert_needs(64)


@pytest.mark.parametrize("kind", FLOATS)
def test_quant_by_channel_spoils_scales_of_float(kind):
    x, (scale, offset) = normal(FLOATS[kind], 5, 64), normal(FLOATS[kind], 2, 64, seed=2, scale=30)
    kernel = f"tiled.QuantByChannel_{kind}", {1: x, 2: scale, 3: offset}, x.size, 64
    assert_array_equal(run(*kernel, 0).slot(0, np.int8, 5, 64), quantized(x, scale, offset))
    again = run(*kernel, 1)
    if kind == "half":
        assert_array_equal(again.slot(4, np.int8, 5, 64), quantized(x, scale, 1))
    else:
        assert again.rules == {("error", "uninitialized")}


@pytest.mark.parametrize(
    ("kind", "dtype", "pitch"),
    [("half", np.float16, 48), ("float", np.float32, 40), ("bfloat16_t", bfloat16, 48)],
)
def test_dequant(kind, dtype, pitch):
    x = normal(np.int32, 5, 40, scale=3000)
    scale = normal(bfloat16 if dtype is bfloat16 else np.float32, 35, seed=2)
    stored = scale.view(np.uint32).astype(np.uint64) if kind == "half" else scale
    kernel = f"tiled.AscendDequant_{kind}", {1: x, 2: stored}, 5, 40, 35
    result = run(*kernel, scratch=plan("AscendDequant", x.shape).least)
    expected = (x[:, :35].astype(np.float32) * scale.astype(np.float32)).astype(dtype)
    assert_array_equal(result.slot(0, dtype, 5, pitch)[:, :35], expected)
    run(*kernel, scratch=288).assert_needs(320)


def test_dequant_by_one_scale_and_by_count():
    x, scale = normal(np.int32, 64, scale=99), normal(np.float32, 16)
    result = run("tiled.other_dequants", {1: x, 2: scale})
    assert_array_equal(result.slot(0, np.float32, 64), x / 2)
    expected = x[:40].astype(np.float32) * np.resize(scale, 40)
    assert_array_equal(result.slot(3, np.float32, 41), [*expected, 0])


@pytest.mark.parametrize("kind", ["int8_t_half", "int8_t_bfloat16_t", "int4b_t_half"])
@pytest.mark.parametrize(("is_transposed", "k"), [(False, 32), (True, 64), (True, 32)])
def test_antiquant(kind, is_transposed, k):
    dtype, ge_type = (np.float16, 1) if kind.endswith("half") else (bfloat16, 27)
    limit = 8 if kind.startswith("int4") else 128
    x = np.random.default_rng(4).integers(
        -limit, limit, (32, k) if is_transposed else (k, 32), np.int8
    )
    stored = x[:, ::2] & 15 | x[:, 1::2] << 4 if limit == 8 else x
    scale, offset = normal(dtype, 2, *((32, 1) if is_transposed else (32,)))
    least = plan("AscendAntiQuant", x.shape, ge_type, is_transposed, 32).least
    slots = {1: stored, 2: scale, 3: offset}
    result = run(f"tiled.AscendAntiQuant_{kind}", slots, k, 32, is_transposed, scratch=least)
    wide = np.float16 if dtype is np.float16 else np.float32
    expected = (x.astype(wide) + offset.astype(wide)) * scale.astype(wide)
    assert_array_equal(result.slot(0, dtype, *x.shape), expected.astype(dtype))
    assert_array_equal(result.slot(4, dtype, *x.shape), ((x + 3.0) / 2).astype(dtype))
