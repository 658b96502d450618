"""IterateBatch and IterateNBatch in each layout, against numpy."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

# As in kernels/matmul_batches.cpp.
ONE_BATCH, LOOPS_AT_ONCE, LOOPS_ONE_BY_ONE, LOOPS_THROUGH_UB = range(4)
LAYOUTS = ["BSNGD_BSNGD", "BSNGD_BNGSD", "SBNGD_SBNGD", "BNGSD_BNGSD"]


def numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def run(kernel, a, b, like, sizes, *, axes=(0,) * 15, bias=None, way=ONE_BATCH):
    """`sizes` are the first eight fields of the Request."""
    biases = np.zeros(1024, np.float32)
    if bias is not None:
        biases[: bias.size] = bias.ravel()
    parts = (np.int32([*sizes, *axes, bias is not None]), biases, b.astype(np.float16))
    return launch(
        f"matmul_batches.{kernel}",
        a.astype(np.float16),
        np.concatenate([part.ravel().view(np.uint8) for part in parts]),
        np.zeros(like.shape, np.float32),
        variant=way,
        task="aic" if kernel.startswith("cube") else "mix_aic_1_1",
        out_has_values=True,
    )


@pytest.mark.parametrize("kernel", ["cube_plain", "cube_one_bias", "cube_one_by_one"])
@pytest.mark.parametrize(("count_a", "count_b"), [(3, 3), (6, 2), (1, 4)])
@pytest.mark.parametrize("turned", [False, True])
def test_the_smaller_batch_is_repeated_element_by_element(kernel, count_a, count_b, turned):
    count = max(count_a, count_b)
    a, b = numbers(count_a, 19, 35), numbers(count_b, 35, 21)
    bias = numbers(1 if kernel == "cube_one_bias" else count, 1, 21)
    expected = a.repeat(count // count_a, 0) @ b.repeat(count // count_b, 0) + bias
    sizes = (19, 21, 35, count_a, count_b, 1, 0, turned)
    outcome = run(kernel, a, b.swapaxes(1, 2) if turned else b, expected, sizes, bias=bias)
    np.testing.assert_array_equal(outcome.output, expected)


def test_a_stride_skips_rows_and_nz_matrices_are_padded():
    a, b = numbers(3, 24, 35), numbers(3, 35, 21)
    padded = np.pad(b, ((0, 0), (0, 13), (0, 11)), constant_values=np.nan)
    in_strips = padded.reshape(3, 48, 2, 16).swapaxes(1, 2)
    expected = a[:, :19] @ b
    outcome = run("cube_nz", a, in_strips, expected, (19, 21, 35, 3, 3, 1, 24 * 35, False))
    np.testing.assert_array_equal(outcome.output, expected)


def in_layout(tensor, layout):
    return np.einsum(f"BNGSD->{layout}", tensor).copy()


def run_layouts(kernel, a, b, c, batches, **settings):
    """The tensors come as BNGSD, and B is transposed."""
    inputs, output = kernel.split("_")
    axes = [each.shape[axis] for each in (a, b, c) for axis in (0, 3, 1, 2, 4)]
    sizes = (a.shape[3], b.shape[3], a.shape[4], *batches, 0, True)
    stored = (in_layout(a, inputs), in_layout(b, inputs), in_layout(c, output))
    return run(kernel, *stored, sizes, axes=axes, **settings).output, stored[2]


@pytest.mark.parametrize("kernel", LAYOUTS)
@pytest.mark.parametrize(("groups_of_b", "summed"), [(3, False), (1, False), (3, True)])
def test_layouts_with_a_broadcast_or_a_sum_along_g(kernel, groups_of_b, summed):
    a, b = numbers(1, 2, 3, 17, 24), numbers(1, 2, groups_of_b, 20, 24)
    c = a @ b.swapaxes(3, 4)
    c = c.sum(2, keepdims=True) if summed else c
    bias = numbers(*c.shape[:3], 1, 20)
    batches = (6, 2 * groups_of_b, 1)
    np.testing.assert_array_equal(*run_layouts(kernel, a, b, c + bias, batches, bias=bias))


@pytest.mark.parametrize("kernel", LAYOUTS)
@pytest.mark.parametrize("way", [LOOPS_AT_ONCE, LOOPS_ONE_BY_ONE])
def test_more_batches_than_the_server_has_signals(kernel, way):
    a, b = numbers(4, 4, 2, 5, 24), numbers(4, 4, 2, 20, 24)
    bias = numbers(4, 4, 2, 1, 20)
    c = a @ b.swapaxes(3, 4) + bias
    np.testing.assert_array_equal(*run_layouts(kernel, a, b, c, (2, 2, 16), bias=bias, way=way))


@pytest.mark.parametrize("kernel", ["BSNGD_BSNGD", "BSNGD_BNGSD"])
def test_a_batch_in_ub_keeps_its_layout(kernel):
    a, b = numbers(2, 2, 2, 5, 24), numbers(2, 2, 2, 8, 24)
    c = a @ b.swapaxes(3, 4)
    result, _ = run_layouts(kernel, a, b, c, (2, 2, 4), way=LOOPS_THROUGH_UB)
    expected = c.swapaxes(2, 3) if kernel.endswith("BSNGD") else c
    np.testing.assert_array_equal(result.ravel(), expected.ravel())


@pytest.mark.parametrize(
    ("sizes", "rule", "words"),
    [
        ((16, 16, 16, 3, 2), "matmul-use", "one a multiple of the other"),
        ((16, 16, 16, 0, 0), "matmul-use", "must be positive"),
        ((16, 16, 16, 600, 600), "matmul-tiling", "614400 bytes, but L1 has 524288"),
        ((16, 16, 16, 4, 1), "out-of-bounds", "IterateBatch reads"),
    ],
)
def test_a_batch_that_does_not_fit_is_named_by_line(sizes, rule, words):
    a = numbers(3, 16, 16)
    outcome = run("cube_plain", a, a, numbers(4, 16, 16), (*sizes, 1, 0, False))
    assert outcome.at_lines() == {(rule, marked_line("matmul_batches", "multiplies"))}
    assert words in outcome.texts[0]


@pytest.mark.parametrize(("axis", "b", "n"), [("N", 1, 2), ("B", 2, 1)])
def test_a_sum_along_another_axis_than_g_is_refused(axis, b, n):
    a, axes = numbers(2, 16, 16), (b, 16, n, 1, 16) * 2 + (1, 16, 1, 1, 16)
    outcome = run("BNGSD_BNGSD", a, a, a, (16, 16, 16, 2, 2, 1, 0, True), axes=axes)
    assert f"C's {axis} axis is 1" in outcome.texts[0]


def test_a_layout_needs_its_axes():
    a = numbers(3, 16, 16)
    outcome = run("BSNGD_BSNGD", a, a, a, (16, 16, 16, 3, 3, 1, 0, False))
    assert "call SetALayout" in outcome.texts[0]
