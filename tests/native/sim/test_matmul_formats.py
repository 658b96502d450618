"""Matmul with NZ matrices, int8 and scaled outputs, against numpy."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

from comm_ops.declaration.dtypes import numpy_dtype

# As in kernels/matmul.cpp, whose kernels are named by their two types and three formats.
ALL_AT_ONCE, TILE_BY_TILE, FIRST_TILE_DENSELY, TWICE_ATOMICALLY = range(4)
VECTOR = 2
MOST_COLUMNS = 512
UNTOUCHED = 77


def in_strips(matrix, width, row_step, padding):
    rows, columns = matrix.shape
    padded = np.full((rows + -rows % row_step, columns + -columns % width), padding, matrix.dtype)
    padded[:rows, :columns] = matrix
    return np.concatenate(np.split(padded, padded.shape[1] // width, axis=1))


def stored(matrix, dtype, form):
    """The padding of an NZ input would spoil any sum that it got into."""
    if dtype == "int4":
        pairs = np.pad(matrix, ((0, 0), (0, matrix.shape[1] % 2)))
        return stored(pairs[:, ::2] & 15 | pairs[:, 1::2] << 4, "int8", form)
    matrix = matrix.astype(numpy_dtype(dtype), order="C")
    padding = 99 if dtype == "int8" else np.nan
    return matrix if form == "nd" else in_strips(matrix, 32 // matrix.itemsize, 16, padding)


def stored_c(matrix, dtype, form, row_step=1):
    matrix = matrix.astype(numpy_dtype(dtype))
    block = 32 // matrix.itemsize
    if form == "aligned":
        return in_strips(matrix, matrix.shape[1] + -matrix.shape[1] % block, 1, UNTOUCHED)
    if form == "split":
        return in_strips(matrix, block, 16, UNTOUCHED)
    return matrix if form == "nd" else in_strips(matrix, max(block, 16), row_step, UNTOUCHED)


def run(kernel, a, b, like, *, bias=None, words=(), way=0, turned=(False, False), **request):
    dtype, _, a_form, b_form, *_ = kernel.split("_")
    (m, k), n = a.shape, b.shape[1]
    sizes = [
        m,
        n,
        k,
        *turned,
        bias is not None,
        request.get("rows_of_b", k),
        request.get("hf32", 0),
    ]
    biases = np.zeros(MOST_COLUMNS, np.int32 if dtype.startswith("int") else np.float32)
    biases[:n] = 0 if bias is None else bias
    quant = np.zeros(MOST_COLUMNS, np.uint64)
    quant[: len(words)] = words
    parts = (np.int32(sizes), biases, quant, stored(b.T if turned[1] else b, dtype, b_form))
    return launch(
        f"matmul.{kernel}",
        stored(a.T if turned[0] else a, dtype, a_form),
        np.concatenate([part.ravel().view(np.uint8) for part in parts]),
        np.full_like(like, UNTOUCHED),
        variant=way + 4 * min(len(words), VECTOR),
        task="mix_aic_1_1" if kernel.endswith("tiles") else "aic",
        out_has_values=True,
    )


def operands(m, k, n, largest=4):
    random = np.random.default_rng([m, k, n])
    return (random.integers(-largest, largest, size) for size in ((m, k), (k, n), n))


FORMATS = [
    "float16_float32_nd_nz_nd",
    "bfloat16_float32_nz_nd_nd",
    "float32_float32_nz_nz_nz",
    "float16_float16_nd_nd_nz",
    "float16_float16_nd_nd_aligned",
    "float16_float32_nd_nd_split",
    "int8_int32_nz_nz_nd",
]


@pytest.mark.parametrize("kernel", FORMATS)
@pytest.mark.parametrize("way", [ALL_AT_ONCE, TILE_BY_TILE, TWICE_ATOMICALLY])
def test_formats_with_tails_and_transposes(kernel, way):
    _, dtype, _, _, form = kernel.split("_")
    for shape in ((1, 1, 1), (37, 300, 75), (270, 41, 290)):
        a, b, bias = operands(*shape)
        expected = stored_c((a @ b + bias) * (2 if way == TWICE_ATOMICALLY else 1), dtype, form)
        for turned in ((False, False), (False, True), (True, False), (True, True)):
            result = run(kernel, a, b, expected, bias=bias, way=way, turned=turned).output
            np.testing.assert_array_equal(result, expected)


def test_a_dense_nz_tile_has_whole_fractals():
    a, b, _ = operands(21, 40, 50)
    expected = stored_c((a @ b)[:, :32], "float16", "nz", row_step=16)
    result = run("float16_float16_nd_nd_nz", a, b, expected, way=FIRST_TILE_DENSELY).output
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("way", [ALL_AT_ONCE, TILE_BY_TILE], ids=["sequential", "in_workspace"])
def test_dense_tiles_each_have_the_room_of_a_whole_one(way):
    a, b, _ = operands(37, 40, 50)
    expected = np.full((4, 32 * 32), UNTOUCHED, np.float32)
    for room, (row, column) in zip(expected, ((0, 0), (32, 0), (0, 32), (32, 32)), strict=True):
        tile = (a @ b)[row : row + 32, column : column + 32]
        room[: tile.size] = tile.ravel()
    result = run("float16_float32_nd_nd_tiles", a, b, expected, way=way).output
    np.testing.assert_array_equal(result, expected)


def test_tiles_left_in_the_workspace_need_one():
    a, b, _ = operands(37, 40, 50)
    outcome = run("float16_float32_nd_nd_tiles", a, b, np.zeros(4096), way=FIRST_TILE_DENSELY)
    assert outcome.at_lines() == {("matmul-use", marked_line("matmul", "fetches"))}


def test_int8_sums_are_exact_beyond_the_reach_of_a_float():
    a, b = np.full((2, 3001), 127), np.full((3001, 3), -127)
    expected = (a @ b).astype(np.int32)
    assert (expected.astype(np.float32).astype(np.int32) != expected).all()
    np.testing.assert_array_equal(run("int8_int32_nd_nd_nd", a, b, expected).output, expected)


@pytest.mark.parametrize("way", [ALL_AT_ONCE, TILE_BY_TILE])
@pytest.mark.parametrize("turned", [False, True])
def test_int4(way, turned):
    a, b, bias = operands(37, 1100, 270, largest=8)
    settings = {"bias": bias, "way": way, "turned": (False, turned)}
    sums = (a @ b + bias).astype(np.int32)
    np.testing.assert_array_equal(run("int4_int32_nd_nd_nd", a, b, sums, **settings).output, sums)
    scaled = (sums / 4).astype(np.float16)
    words = quant_words(np.array([0.25]), 0)
    outcome = run("int4_float16_nz_nz_nd", a, b, scaled, words=words, **settings)
    np.testing.assert_array_equal(outcome.output, scaled)


@pytest.mark.parametrize(
    ("k", "turned", "words"), [(33, False, "must be even"), (32, True, "cannot be transposed")]
)
def test_what_int4_does_not_allow(k, turned, words):
    a, b, _ = operands(16, k, 32)
    outcome = run("int4_int32_nd_nd_nd", a, b, np.zeros((16, 32), np.int32), turned=(turned, False))
    assert words in outcome.texts[0]


@pytest.mark.parametrize(
    ("mode", "steps"), [(0, [1, 2, 3, 6]), (1, [0, 0, 4, 8]), (2, [0, 4, 4, 8])]
)
def test_hf32_keeps_11_bits_and_breaks_ties_as_asked(mode, steps):
    a = 1 + np.array([[1], [2], [3], [6]]) * 2.0**-13
    expected = stored_c(-1 - np.array(steps)[:, None] * 2.0**-13, "float32", "nz")
    outcome = run("float32_float32_nz_nz_nz", a, -np.ones((1, 1)), expected, hf32=mode)
    np.testing.assert_array_equal(outcome.output, expected)


@pytest.mark.parametrize("step", range(3))
def test_partial_outputs_are_the_steps_of_k(step):
    a, b, _ = operands(37, 150, 50)
    depth = slice(64 * step, 64 * step + 64)
    expected = (a[:, depth] @ b[depth]).astype(np.float32)
    result = run("float16_float32_nd_nd_steps", a, b, expected, way=step).output
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("way", [0, 1], ids=["whole", "base_block"])
def test_a_constant_tiling(way):
    a, b, _ = operands(37, 40, 50)
    expected = (a @ b).astype(np.float32)
    result = run("float16_float32_nd_nd_constant_tiles", a, b, expected, way=way).output
    np.testing.assert_array_equal(result, expected)


def quant_words(scales, offsets):
    bits = scales.astype(np.float32).view(np.uint32).astype(np.int64)
    return (bits | (offsets & 0x1FF) << 37 | 1 << 46).astype(np.uint64)


def cut(scales):
    return (scales.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32)


@pytest.mark.parametrize("count", [1, 75], ids=["scalar", "vector"])
@pytest.mark.parametrize("way", [ALL_AT_ONCE, TILE_BY_TILE])
@pytest.mark.parametrize(
    "kernel", ["int8_float16_nd_nd_nd", "int8_int8_nd_nz_nz", "float16_int8_nd_nd_nd"]
)
def test_scaled_outputs(kernel, way, count):
    _, dtype, _, _, form = kernel.split("_")
    a, b, bias = operands(37, 50, 75, largest=16)
    random = np.random.default_rng(count)
    scales, offsets = random.uniform(0.05, 0.3, count), random.integers(-200, 200, count)
    scaled = (a @ b + bias).astype(np.float32) * cut(scales)
    if dtype == "int8":
        scaled = np.clip(np.rint(np.clip(scaled, -256, 255)) + offsets, -128, 127)
    expected = stored_c(scaled, dtype, form)
    result = run(kernel, a, b, expected, bias=bias, way=way, words=quant_words(scales, offsets))
    np.testing.assert_array_equal(result.output, expected)


@pytest.mark.parametrize(
    ("kernel", "settings", "rule", "words"),
    [
        ("int8_float16_nd_nd_nd", {}, "matmul-use", "need SetQuantScalar or SetQuantVector"),
        ("int8_float16_nd_nd_nd", {"words": [1 << 36]}, "unsupported", "right shift"),
        ("float16_float32_nd_nz_nd", {"rows_of_b": 16}, "matmul-tiling", "B has only 16 rows"),
        ("float16_float32_nd_nz_nd", {"rows_of_b": 64}, "out-of-bounds", "IterateAll reads"),
    ],
)
def test_what_cannot_be_computed_is_named_by_line(kernel, settings, rule, words):
    a, b, _ = operands(16, 32, 32)
    outcome = run(kernel, a, b, np.zeros((16, 32), np.float32), **settings)
    assert outcome.at_lines() == {(rule, marked_line("matmul", "multiplies"))}
    assert words in outcome.texts[0]


@pytest.mark.parametrize(("m", "n"), [(0, 32), (16, 0)])
def test_an_empty_part_is_warned_about_and_writes_nothing(m, n):
    a, b = np.ones((m, 32)), np.ones((32, n))
    outcome = run("int8_int32_nd_nd_nd", a, b, np.zeros((16, 32), np.int32))
    assert outcome.at_lines() == {("matmul-tiling", marked_line("matmul", "multiplies"))}
    assert f"has {m} rows and {n} columns" in outcome.texts[0]
    assert outcome.errors == [0]
    assert (outcome.outputs[0] == UNTOUCHED).all()
