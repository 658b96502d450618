"""Mmad and the ways out of L0C against numpy, on fractals that numpy lays out."""

import numpy as np
import pytest
from support.sim_bench import launch

from comm_ops.declaration.dtypes import numpy_dtype

FIELDS = (
    *("m", "n", "k", "bytes_of_a", "bytes_of_b", "aligns_k", "start", "rounding", "saturates"),
    *("rows", "columns", "source_stride", "target_stride", "mode", "relu", "splits", "is_nd"),
    *("matrices", "source_matrix", "target_matrix", "atomic", "bytes_in_l1"),
)
FROM_ZERO, FROM_BIAS, FROM_FIRST_BIAS, TWICE, TWICE_BY_IS_BIAS = range(5)
FIXPIPE, DATA_COPY, BUILT_IN, OLDER_FIXPIPE, SPARSE = range(5)
WAYS = (FIXPIPE, DATA_COPY, BUILT_IN)
INPUTS = {"float16": 16, "bfloat16": 16, "float32": 8, "int8": 32, "int4": 64}  # k of a fractal
CASTS = {"float16": 1, "bfloat16": 16}
SCALED = {  # the scalar mode; the vector mode is one less
    ("float16", "int8"): 24,
    ("int8", "float16"): 11,
    ("int8", "int8"): 9,
    ("int8", "uint8"): 9,
}
UNTOUCHED = 7


def up(size, step):
    return -(-size // step) * step


def sum_type(kind):
    return "int32" if kind.startswith("int") else "float32"


def factors(m, n, k, kind="float16"):
    """Small whole numbers, so that every order of summing is exact."""
    random = np.random.default_rng([m, n, k])
    limit = 128 if kind == "int8" else 8
    return random.integers(-limit, limit, (m, k)), random.integers(-limit, limit, (k, n))


def fractals(lines, depth, pairs=False):
    """As [16 lines, fractal along k, line, element]. The padding has values that must not count."""
    count, k = lines.shape
    padded = np.full((up(count, 16), up(k, depth * (1 + pairs))), 5, lines.dtype)
    padded[:count, :k] = lines
    return padded.reshape(len(padded) // 16, 16, -1, depth).swapaxes(1, 2)


def stored(values, kind):
    values = values.ravel()
    if kind == "int4":
        return (values[::2] & 15 | (values[1::2] & 15) << 4).astype(np.uint8)
    return values.astype(numpy_dtype(kind)).view(np.uint8)


def run(a, b, kind, out_kind=None, way=FIXPIPE, *, bias=(), scales=(), indices=None, **changes):
    """By default C comes out as ND, with three elements between its rows."""
    (m, k), n, depth = a.shape, b.shape[1], INPUTS[kind]
    out_kind = out_kind or sum_type(kind)
    if m == 1 and way != SPARSE:
        left = np.pad(a[0], (0, -k % (16 * depth)), constant_values=5)
    else:
        left = fractals(a, depth, changes.get("aligns_k", False) or way == SPARSE)
    parts = [stored(left, kind), stored(fractals(b.T, depth).swapaxes(0, 1), kind)]
    if indices is not None:
        fours = fractals(indices.T, depth).swapaxes(0, 1).reshape(-1, 4) & 3
        parts.append((fours << [0, 2, 4, 6]).sum(1).astype(np.uint8))
    fields = {"m": m, "n": n, "k": k, "bytes_of_a": parts[0].size, "bytes_of_b": parts[1].size}
    fields |= {"rows": m, "columns": n, "source_stride": up(m, 16), "target_stride": n + 3}
    fields |= {"is_nd": 1, "matrices": 1, **changes}
    request = np.zeros(32 + 256 + 1024, np.int32)
    request[: len(FIELDS)] = [fields.get(name, 0) for name in FIELDS]
    request[32 : 32 + len(bias)] = np.array(bias, sum_type(kind)).view(np.int32)
    request[288 : 288 + 2 * len(scales)] = np.array(scales, np.uint64).view(np.int32)
    out = np.full(16384, UNTOUCHED, numpy_dtype(out_kind))
    kernel = f"cube_products.{kind}_{out_kind}"
    x = np.concatenate(parts)
    return launch(kernel, x, request, out, variant=way, task="aic", out_has_values=True).output


def assert_holds(out, *parts):
    """Each part is the element at which it starts, and its values. Nothing else is written."""
    expected = np.full(out.shape, UNTOUCHED, out.dtype)
    for start, values in parts:
        expected[start : start + values.size] = values.ravel()
    np.testing.assert_array_equal(out.astype(np.float64), expected.astype(np.float64))


def nd(c, start=0):
    return [(start + number * (len(row) + 3), row) for number, row in enumerate(c)]


def nz(c, width, stride):
    return [(at // width * stride, c[:, at : at + width]) for at in range(0, c.shape[1], width)]


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("way", [FIXPIPE, BUILT_IN])
def test_products_with_tails_and_single_rows(kind, way):
    for shape in ((16, 16, 64), (30, 40, 70), (2, 1, 2), (49, 81, 130), (1, 50, 202)):
        a, b = factors(*shape, kind)
        assert_holds(run(a, b, kind, way=way), *nd(a @ b))


@pytest.mark.parametrize("kind", ["float16", "float32", "int8"])
@pytest.mark.parametrize("m", [1, 19])
def test_where_the_sums_start(kind, m):
    a, b = factors(m, 37, 45, kind)
    table = np.arange(100) * 3 - 50
    for way, start, expected in (
        (FIXPIPE, FROM_BIAS, a @ b + table[16:53]),
        (BUILT_IN, FROM_BIAS, a @ b + table[16:53]),
        (FIXPIPE, FROM_FIRST_BIAS, a @ b + table[:37]),
        (FIXPIPE, TWICE, 2 * a @ b),
        (BUILT_IN, TWICE, 2 * a @ b),
        (FIXPIPE, TWICE_BY_IS_BIAS, 2 * a @ b),
    ):
        assert_holds(run(a, b, kind, way=way, bias=table, start=start), *nd(expected))


@pytest.mark.parametrize("k", [36, 44])
def test_k_direction_align_skips_a_fractal_of_each_row(k):
    a, b = factors(40, 20, k)
    assert_holds(run(a, b, "float32", aligns_k=True), *nd(a @ b))


def test_hf32_keeps_eleven_bits_of_both_factors():
    step = 2.0**-11
    given = np.array([0.5, 1.5, 0.51, 0.49, 1]) * step + 1
    values = np.array([given, -given]).reshape(-1, 1)
    for rounding, kept in ((0, given), (1, [0, 2, 1, 0, 1]), (2, [1, 2, 1, 0, 1])):
        rounded = np.array(kept) * step + 1 if rounding else kept
        both = np.array([rounded, -rounded], np.float32).reshape(-1, 1)
        assert_holds(run(values, values.T, "float32", rounding=rounding), *nd(both * both.T))


def test_sums_saturate_if_they_are_integers_or_the_mode_says_so():
    a, b = np.array([[127], [-128]]), np.array([[127, 1]])
    bias = [2**31 - 200, 50 - 2**31]
    expected = np.clip(a @ b + bias, -(2**31), 2**31 - 1)
    assert_holds(run(a, b, "int8", bias=bias, start=FROM_FIRST_BIAS), *nd(expected))

    a, b, largest = np.array([[1e30], [-np.inf]]), np.array([[1e30, 0]]), np.finfo(np.float32).max
    assert_holds(run(a, b, "float32"), *nd(np.array([[np.inf, 0], [-np.inf, np.nan]])))
    assert_holds(run(a, b, "float32", saturates=1), *nd(np.array([[largest, 0], [-largest, 0]])))

    a, b = np.array([[300], [-300]]), np.array([[300]])
    for saturates, limit in enumerate((np.inf, 65504)):
        out = run(a, b, "float16", "float16", mode=1, saturates=saturates)
        assert_holds(out, *nd(np.array([[limit], [-limit]])))


@pytest.mark.parametrize("shape", [(1, 16, 64), (21, 35, 200)])
def test_a_sparse_b_has_two_values_in_four(shape):
    m, n, k = shape
    a, values = factors(m, n, k, "int8")[0], factors(m, n, k // 2, "int8")[1]
    places = np.sort(np.random.default_rng(0).random((k // 4, 4, n)).argsort(1)[:, :2], 1)
    b = np.zeros((k // 4, 4, n), int)
    np.put_along_axis(b, places, values.reshape(k // 4, 2, n), 1)
    indices = (places - np.array([[0], [1]])).reshape(k // 2, n)
    assert_holds(run(a, values, "int8", way=SPARSE, indices=indices), *nd(a @ b.reshape(k, n)))


@pytest.mark.parametrize("out_kind", CASTS)
@pytest.mark.parametrize("way", [*WAYS, OLDER_FIXPIPE])
def test_casts_to_nd_and_nz(out_kind, way):
    a, b = factors(21, 48, 200)
    a *= 9
    c = (a @ b).astype(np.float32).astype(numpy_dtype(out_kind))
    assert (c.astype(np.float32) != a @ b).any()
    cast = {"kind": "float16", "out_kind": out_kind, "way": way, "mode": CASTS[out_kind]}
    assert_holds(run(a, b, **cast, columns=41, target_stride=44), *nd(c[:, :41]))
    assert_holds(run(a, b, **cast, is_nd=0, target_stride=25), *nz(c, 16, 25 * 16))
    in_l1 = run(a, b, **cast, is_nd=0, target_stride=21, bytes_in_l1=c.nbytes)
    assert_holds(in_l1, *nz(c, 16, 21 * 16))


@pytest.mark.parametrize("way", WAYS)
def test_layouts_of_floats(way):
    a, b = factors(21, 96, 20)
    c = a @ b
    assert_holds(run(a, b, "float16", way=way, target_stride=96, relu=1), (0, np.maximum(c, 0)))
    assert_holds(run(a, b, "float16", way=way, is_nd=0, target_stride=50), *nz(c, 16, 50 * 8))
    split = run(a, b, "float16", way=way, is_nd=0, splits=1, columns=24, target_stride=22)
    assert_holds(split, *nz(c[:, :24], 8, 22 * 8))
    several = {"matrices": 2, "source_matrix": 6, "target_matrix": 1000}
    two = run(a, b, "float16", way=way, columns=30, target_stride=33, **several)
    assert_holds(two, *nd(c[:, :30]), *nd(c[:, 48:78], 1000))
    for nothing in ("rows", "columns", "matrices"):
        assert_holds(run(a, b, "float16", way=way, **{nothing: 0}))


def scaled(sums, out_kind, count):
    """Gives `count` words, and the result by the vendor's formula."""
    random = np.random.default_rng(count)
    scale = (random.uniform(0.5, 2, count) * 150 / abs(sums).max()).astype(np.float32)
    offset = random.integers(-60, 60, count) * (out_kind != "float16")
    words = scale.view(np.uint32) + ((offset & 0x1FF) << 37) + ((out_kind == "int8") << 46)
    product = sums.astype(np.float32) * (scale.view(np.uint32) & 0xFFFFE000).view(np.float32)
    if out_kind == "float16":
        return words, product.astype(np.float16)
    limits = np.iinfo(out_kind)
    return words, np.clip(np.rint(np.clip(product, -256, 255)) + offset, limits.min, limits.max)


@pytest.mark.parametrize(("kind", "out_kind"), SCALED)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_vector", [False, True])
def test_scaled_results(kind, out_kind, way, is_vector):
    a, b = factors(22, 80, 50, kind)
    call = {"kind": kind, "out_kind": out_kind, "way": way}
    call["mode"] = SCALED[kind, out_kind] - is_vector
    words, c = scaled(a @ b, out_kind, 80 if is_vector else 1)
    assert_holds(run(a, b, **call, scales=words, columns=77, target_stride=80), *nd(c[:, :77]))
    # Bytes merge into strips of 32 columns, but for the last 16.
    width = 16 if out_kind == "float16" else 32
    assert_holds(
        run(a, b, **call, scales=words, is_nd=0, target_stride=23), *nz(c, width, 23 * width)
    )
    words, c = scaled(np.maximum(a @ b, 0), out_kind, len(words))
    assert_holds(run(a, b, **call, scales=words, relu=1), *nd(c))


def test_more_scales_than_the_fixpipe_buffer_holds():
    a, b = factors(5, 400, 32, "int8")
    words, c = scaled(a @ b, "float16", 400)
    assert_holds(run(a, b, "int8", "float16", mode=10, scales=words), *nd(c))
    strips = run(a, b, "int8", "float16", mode=10, scales=words, is_nd=0, target_stride=5)
    assert_holds(strips, *nz(c, 16, 80))


@pytest.mark.parametrize(
    ("kind", "out_kind"), [("float16", "float32"), ("float16", "float16"), ("int8", "int32")]
)
def test_atomic_stores(kind, out_kind):
    a, b = factors(18, 21, 16, kind)
    mode = CASTS.get(out_kind, 0)
    assert_holds(run(a, b, kind, out_kind, mode=mode, atomic=1), *nd(a @ b + UNTOUCHED))
    assert_holds(run(a, b, kind, out_kind, mode=mode, atomic=2), *nd(np.maximum(a @ b, UNTOUCHED)))
