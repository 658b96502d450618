"""The high-level reductions, Broadcast and Arange against numpy."""

import numpy as np
import pytest
from support.high_level_bench import FLOATS, assert_close, normal, padded, plan, run

GE_TYPES = {np.float32: 0, np.float16: 1, np.uint8: 4}
FOLDS = {
    "ReduceSum_float": (np.float32, np.sum),
    "ReduceMean_float": (np.float32, np.mean),
    "ReduceProd_float": (np.float32, np.prod),
    "ReduceMax_half": (np.float16, np.max),
    "ReduceMin_float": (np.float32, np.min),
    "ReduceAll_float": (np.float32, np.all),
    "ReduceAll_uint8_t": (np.uint8, np.all),
    "ReduceAny_uint8_t": (np.uint8, np.any),
}


@pytest.mark.parametrize("kernel", FOLDS)
@pytest.mark.parametrize("axis", [0, 1])
def test_patterns(kernel, axis):
    dtype, function = FOLDS[kernel]
    for shape in [(1, 5), (4, 20), (7, 150), (8, 128)]:
        x = (1 + normal(np.float32, *shape, scale=0.1)).astype(dtype)
        if function in (np.all, np.any):
            rare = np.random.default_rng(2).random(shape) < 0.7 / shape[axis]
            x = (rare ^ (function is np.all)).astype(dtype)
        least = plan(kernel.split("_")[0], shape, GE_TYPES[dtype], 1 - axis).least
        result = run(f"elementary.{kernel}", {1: padded(x, 7)}, *shape, axis, scratch=least)
        actual = result.slot(0, dtype, shape[1 - axis]).astype(np.float32)
        assert_close(actual, function(x.astype(np.float64), axis), 16)


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize(("name", "function"), [("Sum", np.sum), ("Mean", np.mean)])
def test_sums_of_rows(kind, name, function):
    x = abs(normal(FLOATS[kind], 3, 300))
    least = plan(name, [300], x.itemsize).least
    result = run(f"elementary.{name}_{kind}", {1: padded(x)}, 3, 304, 300, scratch=least)
    assert_close(result.slot(0, x.dtype, 3), function(x.astype(np.float64), 1))


@pytest.mark.parametrize("kind", FLOATS)
def test_running_sums(kind):
    x = abs(normal(FLOATS[kind], 20, 32))
    least = plan("CumSum", x.shape, x.itemsize).least
    result = run(f"elementary.CumSum_{kind}", {1: x}, 20, 32, scratch=least)
    expected = x.astype(np.float64).cumsum(1)
    assert_close(result.slot(0, x.dtype, 20, 32), expected)
    assert_close(result.slot(2, x.dtype, 32), expected[-1])
    run(f"elementary.CumSum_{kind}", {1: x}, 20, 32, scratch=least - 32).assert_needs(least)


@pytest.mark.parametrize(("kind", "dtype"), [*FLOATS.items(), ("int8_t", np.int8)])
@pytest.mark.parametrize(
    ("source", "target", "axis"),
    [
        ((20, 1), (20, 32), 1),
        ((20, 1), (20, 21), 1),
        ((1, 32), (5, 32), 0),
        ((1, 1), (3, 7), 1),
        ((3, 7), (3, 7), 0),
    ],
)
def test_broadcast(kind, dtype, source, target, axis):
    x = normal(dtype, *source, scale=30)
    least = plan("Broadcast", target, x.itemsize, *source).least
    arguments = (f"elementary.Broadcast_{kind}", {1: x}, *target, *source, axis)
    actual = run(*arguments, scratch=least).slot(0, dtype, *target)
    np.testing.assert_array_equal(actual, np.broadcast_to(x, target))
    if 1 in source and source != (1, 1):
        run(*arguments, scratch=least - 32).assert_needs(least)


@pytest.mark.parametrize(
    ("source", "target", "severity"), [((1, 5), (3, 5), "error"), ((3, 1), (3, 8), "fatal")]
)
def test_broadcasts_that_a_chip_gets_wrong_are_refused(source, target, severity):
    result = run("elementary.Broadcast_float", {}, *target, *source, 0)
    assert result.rules == {(severity, "invalid-argument")}


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize(("count", "written"), [(5, 5), (300, 304)])
def test_arange_fills_its_last_block(kind, count, written):
    actual = run(f"elementary.Arange_{kind}", {}, count).slot(0, FLOATS[kind], written + 1)
    np.testing.assert_array_equal(actual, [*(np.arange(written) / 2 - 3), 0])


def test_the_pitch_of_a_single_row_cannot_matter():
    x = {1: np.arange(16, dtype=np.float32)}
    single = run("elementary.Sum_float", x, 1, 3, 3)
    assert single.rules == {("warning", "invalid-argument")}
    assert single.unchecked(0, np.float32, 1) == 3
    assert run("elementary.Sum_float", x, 2, 3, 3).rules == {("fatal", "invalid-argument")}


def test_rows_of_a_sum_may_overlap_or_be_empty():
    x = {1: np.arange(32, dtype=np.float32)}
    overlapping = run("elementary.Sum_float", x, 2, 8, 10)
    assert overlapping.rules == {("warning", "invalid-argument")}
    assert overlapping.unchecked(0, np.float32, 2).tolist() == [45, 125]
    assert run("elementary.Sum_float", x, 2, 8, 0).rules == {("warning", "invalid-argument")}
