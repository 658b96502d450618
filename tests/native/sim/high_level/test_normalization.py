"""The normalisations against numpy, with the host's tilings and least scratch."""

import numpy as np
import pytest
from support.high_level_bench import FLOATS, assert_close, normal, padded, plan, run

ROWS, LENGTH, EPSILON = 6, 80, 0.25
each_type = pytest.mark.parametrize("kind", FLOATS)


def operands(kind, length=LENGTH):
    x, (gamma, beta) = normal(FLOATS[kind], ROWS, length), normal(FLOATS[kind], 2, length, seed=2)
    return x, gamma, beta


def standardized(x, axis=-1):
    x = x.astype(np.float64)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + EPSILON)


def assert_norm(result, dtype, expected, x, axis=-1):
    assert_close(result.slot(0, dtype, *expected.shape), expected, 8)
    for slot, function in {4: np.mean, 5: np.var}.items():
        values = function(x.astype(np.float64), axis).ravel()
        assert_close(result.slot(slot, dtype, len(values)), values)


def assert_scratch_is_checked(kernel, sizes, *numbers):
    short = run(kernel, {}, *numbers, scratch=sizes.least // 64 * 32, tiling=sizes.tiling)
    assert short.rules == {("error", "scratch-too-small")}


@each_type
def test_rms_norm(kind):
    x, gamma, _ = operands(kind, 77)
    sizes = plan("RmsNorm", [2, 3, 80], x.itemsize, 77)
    result = run(f"tiled.RmsNorm_{kind}", {1: padded(x, 99), 2: gamma}, **sizes.given)
    expected = x / np.sqrt((x.astype(np.float64) ** 2).mean(1, keepdims=True) + EPSILON) * gamma
    assert_close(result.slot(0, x.dtype, ROWS, 80)[:, :77], expected)
    short = run(f"tiled.RmsNorm_{kind}", {}, scratch=sizes.least - 32, tiling=sizes.tiling)
    short.assert_needs(sizes.least)


def test_a_tiling_that_failed_stops_the_kernel():
    unaligned = plan("RmsNorm", [2, 3, 77], 4, 77)
    assert run("tiled.RmsNorm_float", {}, **unaligned.given).rules == {
        ("fatal", "invalid-argument")
    }


@each_type
def test_layer_norm(kind):
    x, gamma, beta = operands(kind)
    sizes = plan("LayerNorm", [2, 3, LENGTH, LENGTH], x.itemsize)
    result = run(f"tiled.LayerNorm_{kind}", {1: x, 2: gamma, 3: beta}, **sizes.given)
    assert_norm(result, x.dtype, standardized(x) * gamma + beta, x)
    assert_scratch_is_checked(f"tiled.LayerNorm_{kind}", sizes)


def test_layer_norm_may_reuse_its_source():
    x, gamma, beta = operands("float")
    given = plan("LayerNorm", [2, 3, LENGTH, LENGTH], 4, True).given
    result = run("tiled.reusing", {1: x, 2: gamma, 3: beta}, **given)
    assert result.rules == {("error", "uninitialized")}
    assert_close(result.unchecked(0, x.dtype, *x.shape), standardized(x) * gamma + beta, 8)


@each_type
def test_layer_norm_with_rstd_and_normalize(kind):
    x, gamma, beta = operands(kind, 77)
    mean, variance = x.mean(1, np.float32), x.var(1, np.float32)
    slots, sizes = {1: padded(x), 2: gamma, 3: beta}, plan("LayerNormRstd", x.shape, x.itemsize)
    result = run(f"tiled.LayerNormRstd_{kind}", slots, ROWS, 77, 80, **sizes.given)
    assert_close(result.slot(0, x.dtype, ROWS, 80)[:, :77], standardized(x) * gamma + beta, 8)
    assert_close(result.slot(4, np.float32, ROWS), mean)
    assert_close(result.slot(5, np.float32, ROWS), (variance + EPSILON) ** -0.5)
    assert_scratch_is_checked(f"tiled.LayerNormRstd_{kind}", sizes, ROWS, 77, 80)

    result = run(f"tiled.Normalize_{kind}", slots | {4: mean, 5: variance}, ROWS, 77, 80)
    assert_close(result.slot(0, x.dtype, ROWS, 80)[:, :77], standardized(x) * gamma, 8)
    assert_close(result.slot(6, np.float32, ROWS), (variance + EPSILON) ** -0.5)


@each_type
def test_deep_norm(kind):
    x, gamma, beta = operands(kind)
    branch = normal(x.dtype, *x.shape, seed=3)
    sizes = plan("DeepNorm", [2, 3, LENGTH], x.itemsize, LENGTH)
    result = run(f"tiled.DeepNorm_{kind}", {1: x, 2: gamma, 3: beta, 6: branch}, **sizes.given)
    total = 2 * x.astype(np.float64) + branch
    assert_norm(result, x.dtype, standardized(total) * gamma + beta, total)


@each_type
def test_batch_norm_has_weights_for_each_row(kind):
    x, gamma, beta = operands(kind)
    sizes = plan("BatchNorm", [ROWS, 5, 16], x.itemsize)
    result = run(f"tiled.BatchNorm_{kind}", {1: x, 2: gamma, 3: beta}, **sizes.given)
    assert_norm(result, x.dtype, standardized(x, 0) * gamma[:ROWS, None] + beta[:ROWS, None], x, 0)


@each_type
def test_group_norm(kind):
    x, (gamma, beta) = normal(FLOATS[kind], 2, 6, 16), normal(FLOATS[kind], 2, 6, 1, seed=2)
    sizes = plan("GroupNorm", [2, 6, 4, 4], x.itemsize, 3)
    result = run(f"tiled.GroupNorm_{kind}", {1: x, 2: gamma, 3: beta}, **sizes.given)
    groups = x.reshape(6, 32)
    assert_norm(result, x.dtype, standardized(groups).reshape(x.shape) * gamma + beta, groups)


@each_type
def test_gradients_of_layer_norm(kind):
    x, gamma, _ = operands(kind)
    dy, shape = normal(x.dtype, *x.shape, seed=3), [2, 3, LENGTH, LENGTH]
    mean, variance = (each(x.astype(np.float64), 1).astype(x.dtype) for each in (np.mean, np.var))
    tiling = plan("LayerNormGrad", shape, x.itemsize, spare=4096).tiling
    slots = {1: x, 2: gamma, 4: mean, 5: variance, 6: dy}
    result = run(f"tiled.LayerNormGrad_{kind}", slots, tiling=tiling)
    steps = 1e-6 * np.eye(LENGTH)[:, None]
    slopes = (standardized(x + steps) - standardized(x - steps)) / 2e-6
    expected = (slopes * gamma * dy).sum(-1).T
    assert_close(result.slot(0, x.dtype, *x.shape), expected, 8)
    assert_close(result.slot(7, x.dtype, *x.shape), standardized(x))

    given = plan("LayerNormGradBeta", shape, x.itemsize).given
    result = run(f"tiled.LayerNormGradBeta_{kind}", {1: x, 6: dy}, **given)
    assert_close(result.slot(0, x.dtype, LENGTH), (x.astype(np.float64) * dy).sum(0))
    assert_close(result.slot(2, x.dtype, LENGTH), dy.sum(0, np.float64))


@each_type
def test_welford_steps_give_the_mean_and_variance(kind):
    x, counts = normal(FLOATS[kind], 152), np.int32([3] * 24 + [2] * 40)
    result = run(f"tiled.Welford_{kind}", {1: x, 9: counts}, scratch=1024)
    for slot, function in {0: np.mean, 6: np.var, 7: np.mean, 8: np.var}.items():
        assert_close(result.slot(slot, np.float32, 1), function(x.astype(np.float64)))
    run(f"tiled.Welford_{kind}", {1: x, 9: counts}, scratch=992).assert_needs(1024)
