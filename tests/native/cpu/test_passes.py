"""Every instruction set's passes against numpy, bit for bit; NEON runs under qemu-user."""

import platform
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from comm_ops.build.toolchain import NATIVE_DIR, Source, Target, build
from comm_ops.declaration.dtypes import FLOAT_DTYPES, numpy_dtype

CPU_DIR = NATIVE_DIR / "cpu"
INCLUDE_DIRS = [CPU_DIR, NATIVE_DIR / "include"]
DRIVER = Path(__file__).with_name("run_passes.cpp")
SOURCES = sorted(CPU_DIR.glob("simd/*.cpp"))
UNSUPPORTED = 77
EVERY_SHORT = 1 << 16


def ragged_pieces():
    """One piece for every 16-bit pattern, then each short length, with a gap after each."""
    pieces, start = [], 0
    for length in (EVERY_SHORT, *range(135), 1000):
        pieces.append((start, length))
        start += length + 1
    return pieces, start


PIECES, COUNT = ragged_pieces()


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def native():
    sources = [DRIVER, *(Source(path, flags=["-O3"]) for path in SOURCES)]
    return [build(Target("run_passes", sources, include_dirs=INCLUDE_DIRS))]


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    emulator, compiler = require("qemu-aarch64"), require("aarch64-linux-gnu-g++")
    program = tmp_path_factory.mktemp("aarch64") / "run_passes"
    flags = ["-std=c++17", "-O3", "-Wall", "-Wextra", "-Werror", "-static"]
    flags += [f"-I{folder}" for folder in INCLUDE_DIRS]
    subprocess.run([compiler, *flags, DRIVER, *SOURCES, "-o", program], check=True)
    return [emulator, "-cpu", "cortex-a53", program]


def make_inputs(dtype):
    random = np.random.default_rng(7)
    a, b, c, d = (random.normal(0, 3, COUNT).astype(dtype) for _ in range(4))
    bits = a.view(f"u{dtype.itemsize}")
    bits[:EVERY_SHORT] = np.arange(EVERY_SHORT) << (8 * dtype.itemsize - 16)
    # Neighbours in magnitude, so that sums of subnormals, overflows and ties all occur.
    b[:EVERY_SHORT] = a[np.arange(EVERY_SHORT) ^ random.integers(0, 64, EVERY_SHORT)]
    wide = random.integers(0, 1 << 32, COUNT, dtype=np.uint32)
    wide[::2] &= 0xFFFFF000 if dtype == np.float16 else 0xFFFF8000
    edges = np.array([65519.99, 65520, 2.0**-25, 2.0**-25 * 1.0001, 3.4e38], np.float32)
    wide[:7] = [*edges.view(np.uint32), 0x7FFFFFFF, 0x7F800001]
    bias = random.normal(0, 1, COUNT).astype(np.float32)
    bias[-1001:] *= 1e30  # whose squares overflow float32
    # Rows that are hard to quantise: zeros, tiny, huge, infinite, NaN, and full of ties.
    limits = ml_dtypes.finfo(dtype)
    zeros, tiny, huge, infinite, nan, ties = (c[at : at + length] for at, length in PIECES[100:106])
    zeros[:], infinite[5], nan[70] = 0, -np.inf, np.nan
    tiny[:] = random.integers(-9, 9, len(tiny)) * float(limits.smallest_subnormal)
    huge[:] = random.uniform(-1, 1, len(huge)) * float(limits.max)
    ties[:] = np.arange(len(ties)) - 50.5
    ties[::8] = 127
    return a, b, c, d, wide.view(np.float32), bias


def expected_outputs(a, b, c, d, wide, bias):
    dtype = a.dtype
    a32, b32, c32, d32 = (array.astype(np.float32) for array in (a, b, c, d))
    pair = (a32 + b32).astype(dtype)
    total = a32 + b32 + c32 + bias + d32
    scales = np.ones(COUNT, np.float32)
    for start, length in PIECES:
        row = bias[start : start + length].astype(np.float64)
        scales[start : start + length] = 1 / np.sqrt(row @ row / max(length, 1) + 1e-3)
    return {
        "copy": a,
        "sum": pair,
        "offset copy": a,
        "offset sum": pair,
        "misaligned copy": a,
        "misaligned sum": pair,
        "sum of parts": total.astype(dtype),
        "narrowed": wide.astype(dtype),
        "narrowed with bias": (wide + bias).astype(dtype),
        "rms norm": (bias * scales * b32).astype(dtype),
        "unrounded sum": total,
        "widened": a32,
    }


def by_piece(function, values):
    results = np.zeros(COUNT, np.float32)
    for start, length in PIECES:
        results[start : start + length] = function(values[start : start + length])
    return results


def quantised(values):
    largest = by_piece(lambda row: np.abs(row).max(initial=0), values)
    lift = np.where(largest < 2.0**-120, 2.0**64, 1).astype(np.float32)
    factors = np.float32(127) / (largest * lift)
    return np.nan_to_num(np.rint(values * lift * factors)).astype(np.int8), 1 / factors / lift


def through_int8(values):
    def group_scales(row):
        groups = np.abs(np.pad(row, (0, -len(row) % 8))).reshape(-1, 8)
        return np.repeat(groups.max(axis=1) * np.float32(1 / 127), 8)[: len(row)]

    scales = by_piece(group_scales, values.astype(np.float32))
    quotients = np.clip(values.astype(np.float32) / scales, -127, 127).astype(np.float16)
    steps = np.nan_to_num(np.rint(quotients)).astype(np.int8)
    return (steps * scales.astype(values.dtype).astype(np.float32)).astype(values.dtype)


def expected_token_outputs(a, b, c, d, wide, bias):
    if a.itemsize != 2:
        return {}
    a32, b32, c32, d32 = (array.astype(np.float32) for array in (a, b, c, d))
    weighted = np.float32(0) + a32 * np.float32(0.3) + b32 * np.float32(-1.7)
    stored = np.arange(COUNT)
    if a.dtype != np.float16:
        stored += by_piece(lambda at: np.concatenate([at[::2], at[1::2]]) - at, stored).astype(int)
    partial_sum = np.zeros_like(bias)
    partial_sum[stored] = bias
    return {
        "weighted sum": (weighted + c32 + partial_sum + d32).astype(a.dtype),
        "partial sum": weighted[stored] + bias + wide,
        **dict(zip(("quantised", "scale"), quantised(c32), strict=True)),
        **dict(zip(("smoothed", "smoothed scale"), quantised(c32 * bias), strict=True)),
        "every value through int8": through_int8(b),
        "through int8": through_int8(c),
        "first copy": a,
        "second copy": a,
        "outbox copy": a,
        "outbox partial sum": weighted[stored] + bias + wide,
    }


def expected_int8_outputs(a, b, c, d, wide, bias):
    if a.itemsize != 2:
        return {}
    widened = a.view(np.int8)[:COUNT].astype(np.float32)
    left, right = wide.view(np.int32), bias.view(np.int32)
    overflows = left + right != left.astype(np.int64) + right
    apart = left.astype(np.float32) + right.astype(np.float32)
    sums = np.where(overflows, apart, (left + right).astype(np.float32))
    return {
        "widened int8": widened,
        "accumulated": 2 * widened.astype(np.int32),
        "dequantised": (sums * bias * np.float32(3e-9) + d.astype(np.float32)).astype(a.dtype),
        "only scaled": (2 * widened * bias).astype(a.dtype),
    }


def check_passes(command, instruction_set, dtype_name):
    inputs = make_inputs(numpy_dtype(dtype_name))
    numbers = [FLOAT_DTYPES.index(dtype_name), COUNT, *np.ravel(PIECES)]
    done = subprocess.run(
        [*command, instruction_set, *map(str, numbers)],
        input=b"".join(array.tobytes() for array in inputs),
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode == UNSUPPORTED:
        pytest.skip(f"this processor has no {instruction_set}")
    assert done.returncode == 0
    gaps = [start + length for start, length in PIECES]
    offset = 0
    outputs = expected_outputs(*inputs) | expected_token_outputs(*inputs)
    for name, expected in (outputs | expected_int8_outputs(*inputs)).items():
        actual = np.frombuffer(done.stdout, expected.dtype, COUNT, offset)
        offset += expected.nbytes
        assert set(actual[gaps].tobytes()) == {0x5A}, f"{name} was written beyond its end"
        unsigned = f"u{expected.itemsize}"
        same = actual.view(unsigned) == expected.view(unsigned)
        if "copy" not in name:
            same |= np.isnan(actual) & np.isnan(expected)
        same[gaps] = True
        wrong = np.flatnonzero(~same)[:5]
        assert not wrong.size, f"{name}{wrong}: {actual[wrong]}, not {expected[wrong]}"


@pytest.fixture(autouse=True)
def overflow_is_intended():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("instruction_set", ["avx512", "avx2", "neon", "portable"])
def test_passes_match_numpy(native, instruction_set, dtype, request):
    emulated = instruction_set == "neon" and platform.machine() != "aarch64"
    check_passes(request.getfixturevalue("aarch64") if emulated else native, instruction_set, dtype)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates older x86 processors")
@pytest.mark.parametrize(
    ("processor", "chosen"),
    [("qemu64", "portable"), ("IvyBridge", "portable"), ("Haswell", "avx2")],
)
def test_an_older_processor_meets_no_illegal_instruction(native, processor, chosen):
    command = [require("qemu-x86_64"), "-cpu", processor, *native]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "ISA level is lower than required" in done.stderr:
        pytest.skip(f"the system's own libraries do not run on {processor}")
    answer = done.stdout.strip()
    # qemu before 7.2 emulates no AVX2.
    assert answer in (chosen, "portable"), done.stderr
    check_passes(command, answer, "float16")
