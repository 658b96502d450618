"""SoftMax and its kin against numpy, with the host's tilings and least scratch."""

import numpy as np
import pytest
from support.high_level_bench import FLOATS, assert_close, normal, padded, plan, run, to_nz
from support.sim_calls import simulated

ROWS, LENGTH, PITCH = 11, 141, 144
SHAPE = (ROWS, PITCH, LENGTH)


def softmax(x):
    powers = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def sum_of_powers(x):
    return np.exp(x.astype(np.float64) - x.max(1, keepdims=True)).sum(1, keepdims=True)


def matrix(result, slot, dtype):
    return result.slot(slot, dtype, ROWS, PITCH)[:, :LENGTH]


def blocks(result, slot, dtype, rows=ROWS):
    return result.slot(slot, dtype, rows, 32 // np.dtype(dtype).itemsize)


def assert_blocks(result, slot, dtype, expected, roundings=4):
    actual = blocks(result, slot, dtype, len(expected))
    assert_close(actual, np.broadcast_to(expected, actual.shape), roundings)


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize("spare", [0, 8192])
def test_softmax_leaves_out_the_padding(kind, spare):
    x = normal(FLOATS[kind], ROWS, LENGTH, scale=3)
    given = plan("SoftMax", [ROWS, PITCH], x.itemsize, spare=spare).given
    result = run(f"tiled.SoftMax_{kind}", {1: padded(x, 99)}, *SHAPE, **given)
    for slot in (0, 4):
        assert_close(matrix(result, slot, x.dtype), softmax(x))
    assert_blocks(result, 2, x.dtype, sum_of_powers(x))
    assert_blocks(result, 3, x.dtype, x.max(1, keepdims=True))


def test_the_tiling_is_that_of_cann():
    sizes = plan("SoftMax", [2, 20, 64], 2, spare=12 * 576)
    assert (sizes.most, sizes.least) == (23040, 576)
    assert list(sizes.tiling[:16]) == [
        40,
        64,
        2560,
        40,
        16,
        640,
        8,
        64,
        512,
        8,
        16,
        128,
        5,
        0,
        0,
        0,
    ]


def test_a_tiling_for_more_scratch_than_the_kernel_gives_fails():
    tiling = plan("SoftMax", [ROWS, PITCH], 2, spare=8192).tiling
    run("tiled.SoftMax_half", {}, *SHAPE, scratch=896, tiling=tiling).assert_needs(8 * 208 * 4)


@pytest.mark.parametrize("kind", FLOATS)
def test_the_shape_may_come_from_the_tensor(kind):
    x = normal(FLOATS[kind], ROWS, LENGTH)
    kernel = f"tiled.SoftMaxAlone_{kind}", {1: padded(x, 99)}, *SHAPE
    assert_close(matrix(run(*kernel, 1), 0, x.dtype), softmax(x))
    assert run(*kernel, 0).rules == {("fatal", "invalid-argument")}
    assert run(*kernel, 1, free=256).rules == {("error", "scratch-too-small")}


def test_nz_data():
    x = normal(np.float16, 16, 40)
    result = run("tiled.SoftMaxNz_half", {1: to_nz(x)}, 16, 48, 40)
    actual = result.slot(0, x.dtype, 3, 16, 16).swapaxes(0, 1).reshape(16, 48)
    assert_close(actual[:, :40], softmax(x))
    assert_blocks(result, 2, np.float32, sum_of_powers(x))


@pytest.mark.parametrize("kind", FLOATS)
def test_the_logarithm_is_to_base_ten(kind):
    x = normal(FLOATS[kind], ROWS, LENGTH)
    least = plan("SoftMax", [ROWS, PITCH], x.itemsize).least
    result = run(f"tiled.LogSoftMax_{kind}", {1: padded(x, 0)}, *SHAPE, scratch=least)
    assert_close(matrix(result, 0, x.dtype), np.log10(softmax(x)))


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize("name", ["SoftmaxFlash", "SoftmaxFlashV2"])
def test_two_flash_steps_make_the_whole_softmax(kind, name):
    dtype = FLOATS[kind]
    x = normal(dtype, ROWS, 2 * LENGTH, scale=3)
    slots = {1: padded(x[:, :LENGTH], 0), 5: padded(x[:, LENGTH:], 0)}
    result = run(f"tiled.{name}_{kind}", slots, *SHAPE, **plan(name, SHAPE[:2], x.itemsize).given)
    first = matrix(result, 0, dtype) * blocks(result, 4, dtype)[:, :1]
    whole = np.hstack([first, matrix(result, 6, dtype)])
    sums = dtype if name == "SoftmaxFlash" else np.float32
    assert_blocks(result, 2, sums, sum_of_powers(x), 8)
    assert_close(whole, softmax(x) * (1 if name == "SoftmaxFlash" else sum_of_powers(x)), 8)


def test_statistics_that_fill_no_block():
    x, (old_sum, old_max) = normal(np.float32, ROWS, LENGTH), 2 + abs(normal(np.float32, 2, ROWS))
    result = run("tiled.unspread", {5: padded(x, 0), 2: old_sum, 3: old_max}, *SHAPE)
    new_max = np.maximum(old_max, x.max(1))
    rescale, powers = np.exp(old_max - new_max), np.exp(x - new_max[:, None])
    expected = {7: x.max(1), 3: new_max, 4: rescale, 2: rescale * old_sum + powers.sum(1)}
    for slot, values in expected.items():
        assert_close(result.slot(slot, np.float32, ROWS + 1), [*values, 0])


def test_statistics_must_fill_their_blocks():
    only_first = np.eye(1, 8, dtype=np.float32).repeat(ROWS, 0)
    assert run("tiled.simple", {2: only_first}, *SHAPE).rules == {("error", "invalid-argument")}
    assert not run("tiled.simple", {2: np.ones_like(only_first)}, *SHAPE).rules


def test_flash_v3_undoes_the_shift_by_the_means():
    x = normal(np.float32, 4, 2, 8, 64)
    shifted = (x - 0.5 * x.mean(-1, keepdims=True)).astype(np.float16).reshape(4, 2, 512)
    parts = shifted.astype(np.float64).reshape(x.shape)
    restored = (parts + parts.mean(-1, keepdims=True)).reshape(4, 1024)
    given = plan("SoftmaxFlashV3", [4, 512]).given
    result = run("tiled.SoftmaxFlashV3", {1: shifted[:, 0], 5: shifted[:, 1]}, 4, 512, 512, **given)
    first = result.slot(0, np.float16, 4, 512) * blocks(result, 4, np.float16, 4)[:, :1]
    whole = np.hstack([first, result.slot(6, np.float16, 4, 512)])
    np.testing.assert_allclose(
        whole / blocks(result, 2, np.float32, 4)[:, :1], softmax(restored), 3e-3
    )
    assert_blocks(result, 7, np.float32, parts.mean((1, 2, 3))[:, None])


@pytest.mark.parametrize("kind", FLOATS)
def test_gradients(kind):
    y = softmax(normal(np.float32, ROWS, LENGTH)).astype(FLOATS[kind])
    dy = normal(y.dtype, ROWS, LENGTH, seed=2)
    given = plan("SoftmaxGrad", [ROWS, PITCH], y.itemsize).given
    result = run(f"tiled.SoftmaxGrad_{kind}", {1: padded(y, 9), 2: padded(dy, 9)}, *SHAPE, **given)
    dot = (y.astype(np.float64) * dy).sum(1, keepdims=True)
    assert_close(matrix(result, 0, y.dtype), (dy - dot) * y)
    assert_blocks(result, 3, y.dtype, dot)


@pytest.mark.parametrize("marker", [-3.0, -4.0])
def test_rows_with_a_marked_maximum_are_replaced(marker):
    maxima = np.float32([1, -3, 2]).repeat(8)
    bits = np.float32(marker).view(np.uint32)
    result = run("tiled.AdjustSoftMaxRes_half", {1: maxima}, 3, 16, 16, bits)
    expected = (7 * (maxima[::8] == marker)).repeat(16)
    np.testing.assert_array_equal(result.slot(0, np.float16, 48), expected)
    assert result.slot(2, np.float32, 1) == expected.any()


def test_an_operator_carries_the_tiling_from_its_host_code():
    x = normal(np.float16, 5, 96)
    y = np.zeros_like(x)
    with simulated("row_softmax") as operator:
        operator(x=x, y=y)
    assert not operator.findings
    assert_close(y, softmax(x))
