"""Each load into a memory of the Cube puts every element where numpy says, or tells why not."""

import numpy as np
import pytest
from support.sim_bench import launch

BYTES = 32 << 10
SOURCE = np.random.default_rng(20).integers(0, 256, BYTES, dtype=np.uint8)
L0A, L1, L0B, BIAS, L0C, FIXPIPE = 2, 3, 4, 6, 7, 14  # as TPosition numbers them
POISON = np.tile(np.array([0xB5, 0xFF], np.uint8), 16)


def run(kernel, position, *parameters, **settings):
    given = np.array(parameters, np.int32)
    out = np.zeros(BYTES, np.uint8)
    options = {"variant": position, "task": "aic", "out_has_values": True, **settings}
    return launch(f"cube_loads.{kernel}", SOURCE, given, out, **options)


def untouched():
    return np.full(BYTES, 0x5A, np.uint8)


def elements(data, bits):
    if bits > 4:
        return data.view(f"u{bits // 8}")
    return np.stack([data & 15, data >> 4], axis=-1).ravel()


def as_bytes(values, bits):
    flat = np.ascontiguousarray(values).ravel()
    return flat.view(np.uint8) if bits > 4 else flat[::2] | flat[1::2] << 4


def nz(matrix, width):
    """Strips of this many columns, one after another."""
    return matrix.reshape(len(matrix), -1, width).transpose(1, 0, 2)


def from_nz(values, rows, width):
    return values.reshape(-1, rows, width).transpose(1, 0, 2).reshape(rows, -1)


ND_TO_NZ = [
    (1, 21, 45, 0, 50, 32, 1, 0),  # tails on both sides
    (1, 16, 64, 0, 64, 16, 1, 0),  # dense
    (3, 5, 23, 400, 31, 37, 2, 384),  # gaps everywhere
    (1, 7, 40, 0, 40, 1, 5, 0),  # rows stay together
    (1, 1, 70, 0, 70, 1, 0, 0),
    (0, 4, 4, 0, 4, 4, 1, 0),
]


@pytest.mark.parametrize(
    ("kernel", "size"),
    [(f"nd_to_nz_{bits}", max(bits // 8, 1)) for bits in (4, 8, 16, 32)] + [("raw_nd_to_nz", 2)],
)
def test_rows_become_strips(kernel, size):
    for case in ND_TO_NZ:
        matrices, rows, columns, source_matrix, source_row, strip, row, matrix = case
        expected = untouched()
        for m, r in np.ndindex(matrices, rows):
            start = (m * source_matrix + r * source_row) * size
            line = np.pad(SOURCE[start : start + columns * size], (0, -columns * size % 32))
            for s, block in enumerate(line.reshape(-1, 32)):
                at = m * matrix * size + (s * strip + r * row) * 32
                expected[at : at + 32] = block
        np.testing.assert_array_equal(run(kernel, L1, *case).output, expected, str(case))


def placed_fractals(first, repeats, stride, gap, change=lambda fractal: fractal):
    expected = untouched().reshape(-1, 512)
    for i in range(repeats):
        expected[i * (1 + gap)] = change(SOURCE.reshape(-1, 512)[first + i * stride])
    return expected.ravel()


@pytest.mark.parametrize("case", [(0, 8, 1, 0), (3, 5, 4, 2), (9, 3, 0, 0), (1, 0, 1, 0)])
def test_fractals_move_whole(case):
    expected = placed_fractals(*case)
    for bits, position in ((4, L0A), (8, L0B), (16, L0A), (32, L0B)):
        np.testing.assert_array_equal(run(f"fractals_{bits}", position, *case, 0).output, expected)
    for position in (L1, L0A, L0B):
        np.testing.assert_array_equal(run("from_gm", position, *case, 0).output, expected)
    expected = placed_fractals(*case, lambda f: as_bytes(elements(f, 16).reshape(16, 16).T, 16))
    for kernel in ("fractals_16", "raw_fractals"):
        np.testing.assert_array_equal(run(kernel, L0B, *case, 1).output, expected)


def test_only_a_load_into_l1_can_descend():
    np.testing.assert_array_equal(
        run("from_gm", L1, 6, 4, 2, 1, 1).output, placed_fractals(6, 4, -2, 1)
    )
    outcome = run("from_gm", L0A, 6, 4, 2, 1, 1)
    np.testing.assert_array_equal(outcome.outputs[0], placed_fractals(6, 4, 2, 1))
    assert [(f["severity"], "addrMode" in f["message"]) for f in outcome.findings] == [
        ("warning", True)
    ]


@pytest.mark.parametrize(
    ("kernel", "bits"),
    [*((f"squares_{bits}", bits) for bits in (4, 8, 16, 32)), ("raw_squares", 4)],
)
def test_squares_are_transposed(kernel, bits):
    width = 256 // bits
    side = max(16, width)
    fractals = side * side * bits // 8 // 512
    for case in ((0, 3, 1, fractals - 1, 0), (2, 3, 2, 0, 2)):
        first, repeats, stride, gap, fractal_gap = case
        expected = untouched().reshape(-1, 512)
        for i in range(repeats):
            square = elements(SOURCE, bits).reshape(-1, side * side)[first + i * stride]
            parts = as_bytes(nz(from_nz(square, side, width).T, width), bits).reshape(-1, 512)
            expected[i * (1 + gap) :: 1 + fractal_gap][:fractals] = parts
        np.testing.assert_array_equal(run(kernel, L0B, *case).output, expected.ravel())


def patches(height, width, channels, columns, rows, **more):
    """The parameters of the 3D LoadData, in the order in which the kernel takes them."""
    return {
        "height": height,
        "width": width,
        "channels": channels,
        "columns": columns,
        "rows": rows,
        "first_column": 0,
        "first_row": 0,
        "stride": (1, 1),
        "filter": (1, 1),
        "dilation": (1, 1),
        "transposes": 0,
        "paddings": (0, 0, 0, 0),
        "repeat": (0, 1, 0),
        **more,
    }


def unfolded(case, bits, source=SOURCE):
    c0 = 256 // bits
    shape = (case["channels"] // c0, case["height"], case["width"], c0)
    left, right, top, bottom = case["paddings"]
    image = elements(source, bits)[: np.prod(shape)].reshape(shape)
    image = np.pad(image, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=7)
    (sw, sh), (fw, fh), (dw, dh) = case["stride"], case["filter"], case["dilation"]
    reach = ((fh - 1) * dh + 1, (fw - 1) * dw + 1)
    windows = np.lib.stride_tricks.sliding_window_view(image, reach, axis=(1, 2))
    windows = windows[:, ::sh, ::sw, :, ::dh, ::dw].transpose(1, 2, 0, 4, 5, 3)
    matrix = windows.reshape(windows.shape[0] * windows.shape[1], -1)
    step, repeats, goes_across = case["repeat"]
    parts = []
    for i in range(repeats):
        row = case["first_row"] + (0 if goes_across else 16 * step * i)
        column = case["first_column"] + (c0 * step * i if goes_across else 0)
        parts.append(matrix[row : row + case["rows"], column : column + case["columns"]])
    return np.concatenate(parts, axis=goes_across)


def in_l0(matrix, bits, position):
    """A is M by K in fractals row by row, and B is K by N in fractals that are transposed."""
    c0 = 256 // bits
    if position == L0B:
        data = as_bytes(nz(matrix.T, c0), bits)
    else:
        data = as_bytes(matrix.reshape(-1, 16, matrix.shape[1] // c0, c0).swapaxes(1, 2), bits)
    return np.concatenate([data, untouched()[len(data) :]])


@pytest.mark.parametrize("bits", [4, 8, 16, 32])
def test_a_3d_load_takes_a_part_of_the_unfolded_feature_map(bits):
    c0 = 256 // bits
    cases = [
        patches(1, 64, 6 * c0, 4 * c0, 32, first_column=2 * c0, first_row=16),
        patches(1, 96, 2 * c0, 2 * c0, 16, repeat=(2, 3, 0)),
        patches(2, 16, 8 * c0, 2 * c0, 32, repeat=(3, 2, 1)),
        patches(
            9,
            12,
            2 * c0,
            8 * c0,
            32,
            first_column=4 * c0,
            filter=(3, 2),
            stride=(2, 1),
            dilation=(1, 2),
        ),
    ]
    if bits > 4:
        cases.append(patches(6, 7, c0, 8 * c0, 48, filter=(3, 3), paddings=(1, 2, 0, 2)))
    for case in cases:
        matrix = unfolded(case, bits)
        ways = [(L0A, 0, matrix), (L0A, 1, matrix.T), (L0B, 0, matrix)]
        for position, transposes, expected in ways[: 3 if bits >= 16 else 1]:
            given = np.hstack(list({**case, "transposes": transposes}.values()))
            output = run(f"patches_{bits}", position, *given).output
            np.testing.assert_array_equal(output, in_l0(expected, bits, position), str(case))


def test_rows_that_a_3d_load_does_not_take_are_poison():
    output = run("patches_32", L0A, *np.hstack(list(patches(1, 32, 8, 8, 8).values()))).output
    np.testing.assert_array_equal(output[:512], [*SOURCE[:256], *np.tile(POISON, 8)])


def test_a_3d_load_goes_on_from_the_start_of_l1_at_the_boundary():
    given = np.hstack([*patches(1, 32, 16, 16, 32).values(), BYTES + 512])
    output = run("wrapping", L0A, *given).output
    np.testing.assert_array_equal(output[:1024], [*SOURCE[:512], *np.tile(POISON, 16)])


def test_a_3d_load_can_take_its_feature_map_from_setfmatrix():
    case = patches(1, 48, 32, 16, 32, first_column=16, first_row=16)
    given = list(case.values())[:7]
    expected = in_l0(unfolded(case, 32), 32, L0B)
    np.testing.assert_array_equal(run("map_from_register", 0, *given).output, expected)
    (text,) = run("map_from_register", 1, *given).texts
    assert "call SetFmatrix with FMATRIX_RIGHT" in text


@pytest.mark.parametrize(
    ("kernel", "position", "unit", "dtype"),
    [
        ("fill_16", L1, 32, np.float16),
        ("fill_32", L0B, 512, np.float32),
        ("raw_fill", L0A, 512, np.float16),
    ],
)
def test_fill_counts_the_blocks_of_its_memory(kernel, position, unit, dtype):
    expected = untouched()
    expected[: 15 * unit].reshape(3, -1)[:, : 2 * unit] = np.full(
        2 * unit // dtype().nbytes, 1.5, dtype
    ).view(np.uint8)
    np.testing.assert_array_equal(run(kernel, position, 3, 2, 3).output, expected)


@pytest.mark.parametrize(("position", "unit"), [(BIAS, 64), (FIXPIPE, 128)])
def test_the_tables_count_longer_blocks(position, unit):
    output = run("blocks", position, 2, 3, 1, 2).output
    np.testing.assert_array_equal(output[: 3 * unit], SOURCE[: 3 * unit])
    np.testing.assert_array_equal(output[5 * unit : 8 * unit], SOURCE[3 * unit + 32 :][: 3 * unit])
    np.testing.assert_array_equal(run("counted", position, 64).output[:256], SOURCE[:256])


@pytest.mark.parametrize("kernel", ["half_bias", "raw_bias"])
def test_a_half_bias_becomes_float(kernel):
    output = run(kernel, BIAS, 1, 3, 0, 0).output
    np.testing.assert_array_equal(output[:384].view(np.float32), SOURCE[:192].view(np.float16))


def patch_parameters(*sizes, **more):
    return tuple(np.hstack(list(patches(*sizes, **more).values())))


MISTAKES = [
    (
        "shifted",
        L0A,
        (16, 0, 1),
        "misaligned",
        "at byte 32 of L0A, 32 bytes past a multiple of 512",
    ),
    ("shifted", L0B, (0, 8, 1), "misaligned", "source of LoadData starts at byte 32784 of L1"),
    ("shifted", L0A, (256, 0, 128), "out-of-bounds", "bytes 512..66048 of L0A, which has 65536"),
    ("shifted", L0B, (0, 0, 256), "narrowed", "256 for repeatTimes, which has 8 bits"),
    ("shifted", L0C, (0, 0, 1), "invalid-argument", "fills L1, L0A or L0B"),
    ("shifted", L1, (0, 0, 1), "invalid-argument", "can only go from L1 to L0A or L0B"),
    ("fractals_16", L0A, (960, 1, 1, 0, 0), "out-of-bounds", "of L1, which has 524288"),
    ("fractals_32", L0A, (0, 1, 1, 0, 1), "invalid-argument", "use LoadDataWithTranspose"),
    ("from_gm", L0A, (63, 2, 1, 0, 0), "out-of-bounds", "of x"),
    ("squares_8", L0B, (0, 2, 1, 0, 0), "overlap", "writes byte 512 of L0B twice"),
    ("squares_4", L0A, (0, 1, 1, 0, 0), "invalid-argument", "only into L0B"),
    ("nd_to_nz_16", L1, (1, 20, 32, 0, 32, 16, 1, 0), "overlap", "writes byte 512 of L1 twice"),
    ("nd_to_nz_16", L1, (1, 2, 16, 0, 65536, 2, 1, 0), "narrowed", "65536 for srcDValue"),
    ("nd_to_nz_16", L1, (1, 2, 16, 0, 16, 2, 16385, 0), "invalid-argument", "above 16384"),
    ("nd_to_nz_16", L1, (2, 1, 16, 16, 16, 1, 1, 24), "misaligned", "dstNzMatrixStride is 24"),
    ("nd_to_nz_16", L1, (4095, 16384, 65535, 0, 0, 1, 1, 0), "out-of-bounds", "which has 524288"),
    ("nd_to_nz_16", L0A, (1, 1, 16, 0, 16, 1, 1, 0), "invalid-argument", "only go from GM to L1"),
    ("fill_16", L1, (1, 32768, 0), "invalid-argument", "at most 32767"),
    ("blocks", BIAS, (1, 17, 0, 0), "out-of-bounds", "of the bias table, which has 1024"),
    ("blocks", FIXPIPE, (1, 17, 0, 0), "out-of-bounds", "of the fixpipe buffer, which has 2048"),
    ("blocks", L0A, (1, 16, 0, 0), "invalid-argument", "use LoadData"),
    ("half_bias", FIXPIPE, (1, 1, 0, 0), "invalid-argument", "only into the bias table"),
    ("scalar", L1, (0,), "invalid-argument", "GetValue reaches only GM and UB"),
    ("counted", BIAS, (24,), "partial-block", "rounds down to 64-byte blocks"),
    ("padded", L1, (20,), "invalid-argument", "DataCopyPad cannot go from GM to L1"),
    ("patches_8", L0B, patch_parameters(1, 32, 32, 32, 32), "invalid-argument", "16 or 32 bits"),
    ("patches_16", L0A, patch_parameters(1, 16, 20, 16, 16), "unsupported", "convolution"),
    (
        "patches_16",
        L0A,
        patch_parameters(1, 16, 32, 16, 16, first_column=8),
        "misaligned",
        "kStartPt",
    ),
    (
        "patches_16",
        L0A,
        patch_parameters(1, 16, 16, 16, 16, filter=(3, 3)),
        "invalid-argument",
        "not fit",
    ),
]


@pytest.mark.parametrize(("kernel", "position", "parameters", "rule", "words"), MISTAKES)
def test_a_mistake_is_named(kernel, position, parameters, rule, words):
    finding = run(kernel, position, *parameters).findings[0]
    assert (finding["rule"], words in finding["message"]) == (rule, True), finding["text"]
    assert finding["severity"] != "warning"
    assert finding["places"][0]["file"].endswith("cube_loads.cpp")


def test_a_vector_core_skips_the_loads():
    assert launch("cube_loads.on_both_kinds", SOURCE, task="mix_aic_1_2").texts == []


@pytest.mark.parametrize("variant", range(4))
def test_only_a_cube_core_can_fill_tscm(variant):
    assert launch("cube_loads.into_tscm", SOURCE, variant=variant, task="aic").texts == []
    for sanitize in (True, False):
        options = {"variant": variant, "task": "mix_aic_1_2", "sanitize": sanitize}
        (finding,) = launch("cube_loads.into_tscm", SOURCE, **options).findings
        assert finding["rule"] == "unsupported"
        assert "DataCopy into TSCM on a vector core" in finding["message"]
