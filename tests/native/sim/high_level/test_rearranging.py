"""TopK, Transpose with a tiling, padding and masking against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.high_level_bench import FLOATS, normal, plan, run, to_nz

each_type = pytest.mark.parametrize("kind", FLOATS)


def ranking(x, k, is_largest):
    return np.argsort(-x if is_largest else x, axis=1, kind="stable")[:, :k]


@each_type
@pytest.mark.parametrize("is_largest", [True, False])
@pytest.mark.parametrize(("name", "length"), [("TopK", 96), ("TopKOfShortRows", 32)])
def test_top_k_keeps_the_order_of_ties(kind, is_largest, name, length):
    x, k, is_short = normal(FLOATS[kind], 3, length, scale=4).round(), 19, length == 32
    sizes = plan("TopK", x.shape, x.itemsize, k, is_short, is_largest)
    kernel = f"tiled.{name}_{kind}", {1: x}, *x.shape, k, is_largest
    result, order = run(*kernel, **sizes.given), ranking(x, k, is_largest)
    values = result.slot(0, x.dtype, 3, k if is_short else {"half": 32, "float": 24}[kind])
    assert_array_equal(values[:, :k], np.take_along_axis(x, order, 1))
    assert_array_equal(result.slot(2, np.int32, 3, k if is_short else 24)[:, :k], order)
    assert run(*kernel, scratch=256, tiling=sizes.tiling).rules == {("error", "scratch-too-small")}


def test_top_k_with_labels_and_finished_rows():
    x, labels = normal(np.float32, 3, 64), np.arange(64, dtype=np.int32) * 3
    slots = {1: x, 3: labels, 4: np.array([False, True, False])}
    given = plan("TopK", x.shape, 4, 8, False, True, True).given
    actual = run("tiled.TopKOfLabels_float", slots, 3, 64, 8, True, **given).slot(2, np.int32, 3, 8)
    assert_array_equal(actual, np.where(slots[4][:, None], 999, labels[ranking(x, 8, True)]))


def whole(matrices):
    return np.pad(matrices, [(0, 0)] * (matrices.ndim - 1) + [(0, -matrices.shape[-1] % 16)])


def joined(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def strips(matrices):
    return whole(matrices).reshape(*matrices.shape[:-1], -1, 16).swapaxes(-2, -3)


# By TransposeType: the source and the result, from [B, N, S, D].
TRANSPOSES = {
    1: (to_nz, lambda x: whole(x.swapaxes(1, 2))),
    2: (to_nz, lambda x: strips(x.swapaxes(1, 2))),
    3: (lambda x: to_nz(joined(x)), to_nz),
    4: (lambda x: to_nz(joined(x)), whole),
    5: (to_nz, lambda x: whole(joined(x))),
    6: (to_nz, lambda x: to_nz(joined(x))),
    7: (lambda x: x, lambda x: x.T),
}


@each_type
@pytest.mark.parametrize("form", TRANSPOSES)
def test_transpose(kind, form):
    x = normal(FLOATS[kind], *((32, 48) if form == 7 else (2, 2, 16, 20)))
    source, expected = (function(x) for function in TRANSPOSES[form])
    sizes = plan("Transpose", x.shape, x.itemsize, form)
    result = run(f"tiled.Transpose_{kind}", {1: source}, form, **sizes.given)
    assert_array_equal(result.slot(0, x.dtype, *expected.shape), expected)
    if form != 7:
        short = run(f"tiled.Transpose_{kind}", {}, form, scratch=256, tiling=sizes.tiling)
        short.assert_needs(sizes.least)


@pytest.mark.parametrize(("name", "number"), [("NDC1HWC0", 6), ("FRACTAL_Z_3D", 7)])
def test_trans_data_there_and_back(name, number):
    x = normal(np.float16, 2, 19, 2, 3)
    packed = np.pad(x, [(0, 14 if number == 7 else 0), (0, 13), (0, 0), (0, 0)])
    packed = packed.reshape(-1, 2, 16, 2, 3)
    packed = packed.transpose(3, 1, 4, 0, 2) if number == 7 else packed.transpose(0, 3, 1, 4, 2)
    least = plan("TransData", [2, 19, 2, 1, 3], number).least
    run(f"tiled.{name}", {}, 0, scratch=least - 32).assert_needs(least)
    result = run(f"tiled.{name}", {1: whole(x)}, 1, scratch=least)
    assert_array_equal(result.slot(0, x.dtype, *packed.shape), packed)
    assert_array_equal(result.slot(2, x.dtype, 2, 19, 2, 16)[..., :3], x)


@each_type
def test_pad_and_unpad(kind):
    x = normal(FLOATS[kind], 16, 32)
    given = plan("Pad", [16, 29], x.itemsize, 29).given
    actual = run(f"tiled.Pad_{kind}", {1: x[:, :29]}, 1, 2, **given).slot(0, x.dtype, 16, 32)
    assert_array_equal(actual, np.pad(x[:, :29], [(0, 0), (1, 2)], constant_values=9))

    given = plan("Pad", x.shape, x.itemsize, 29).given
    actual = run(f"tiled.Pad_{kind}", {1: x}, 0, 3, **given).slot(0, x.dtype, 16, 32)
    assert_array_equal(actual, np.where(np.arange(32) < 29, x, 9))

    given = plan("UnPad", x.shape, x.itemsize).given
    actual = run(f"tiled.UnPad_{kind}", {1: x}, 3, **given).slot(0, x.dtype, 16, 29)
    assert_array_equal(actual, x[:, :29])


@each_type
@pytest.mark.parametrize("mask_length", [32, 64])
def test_select_by_bytes(kind, mask_length):
    x, mask = normal(FLOATS[kind], 5, 32), normal(np.float32, 5, mask_length, seed=2) > 0
    least = plan("Select", x.shape, x.itemsize, mask_length).least
    result = run(f"tiled.Select_{kind}", {1: x, 2: mask}, 5, 32, mask_length, scratch=least)
    assert_array_equal(result.slot(0, x.dtype, 5, 32), np.where(mask[:, :32], 9, x))
    assert_array_equal(result.slot(3, x.dtype, 5, 32), np.where(mask[:, :32], x, 9))


@each_type
@pytest.mark.parametrize(
    ("length", "mask_bytes", "has_bits"), [(64, 64, 0), (48, 64, 0), (64, 8, 1), (64, 32, 1)]
)
def test_drop_out(kind, length, mask_bytes, has_bits):
    x = normal(FLOATS[kind], 4, length)
    keep = normal(np.float32, 4, mask_bytes * (8 if has_bits else 1), seed=2) > 0
    mask = np.packbits(keep, 1, bitorder="little") if has_bits else keep
    least = plan("DropOut", x.shape, x.itemsize).least
    result = run(f"tiled.DropOut_{kind}", {1: x, 2: mask}, 4, length, mask_bytes, scratch=least)
    assert_array_equal(result.slot(0, x.dtype, *x.shape), 2 * x * keep[:, :length])
