"""The Matmul API and its tiling classes, against numpy."""

import contextlib
import enum
import re

import numpy as np
import pytest
from support.jobs import run_job
from support.sim_calls import copy_operators, edited, simulated

from comm_ops.declaration.dtypes import FLOAT_DTYPES, numpy_dtype
from comm_ops.errors import CallRefused, DeviceError

# As in product_ways.h.
Way = enum.IntEnum(
    "Way",
    "ALL_AT_ONCE TILE_BY_TILE THROUGH_UB DEFERRED SPLIT_K PARTIAL_SUMS "
    "ROWS_TOO_SHORT BASE_TOO_LARGE PAST_THE_END FETCH_FIRST ZZ_TILING PART_WIDER_THAN_WHOLE "
    "TILED_FOR_BFLOAT16_BIAS",
    start=0,
)


@pytest.fixture(scope="module")
def product():
    with simulated("product") as operator:
        yield operator


def multiply(product, shape, dtype="float16", bias=True, **attributes):
    """Small integers make every sum exact, so results compare bit for bit."""
    m, k, n = shape
    random = np.random.default_rng(shape)
    a, b = (random.integers(-8, 9, size).astype(np.float32) for size in ((m, k), (k, n)))
    biases = random.integers(-8, 9, n).astype(np.float32) if bias else None
    c = np.empty((m, n), np.float32)

    def stored(matrix, flag):
        return (matrix.T if attributes.get(flag) else matrix).astype(numpy_dtype(dtype), order="C")

    product(a=stored(a, "transpose_a"), b=stored(b, "transpose_b"), bias=biases, c=c, **attributes)
    return c, a @ b + (biases if bias else 0)


def assert_exact(product, *arguments, **keywords):
    np.testing.assert_array_equal(*multiply(product, *arguments, **keywords))
    assert product.findings == []


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_types_and_transposes(product, dtype, transpose_a, transpose_b):
    flags = {"transpose_a": transpose_a, "transpose_b": transpose_b}
    assert_exact(product, (301, 523, 277), dtype, cores=1, **flags)
    assert_exact(product, (70, 33, 99), dtype, cores=6, **flags)


@pytest.mark.parametrize("way", [Way.TILE_BY_TILE, Way.THROUGH_UB, Way.DEFERRED])
def test_tiles_with_tails(product, way):
    assert_exact(product, (150, 40, 104), way=way, cores=2, base=32)


def test_cores_that_split_k_add_atomically(product):
    assert_exact(product, (16, 1000, 16), way=Way.SPLIT_K, cores=8, bias=False)


def test_partial_sums_count_the_bias_once(product):
    assert_exact(product, (20, 50, 30), way=Way.PARTIAL_SUMS)


@pytest.mark.parametrize("way", [Way.PART_WIDER_THAN_WHOLE, Way.TILED_FOR_BFLOAT16_BIAS])
def test_a_tiling_may_describe_what_the_kernel_then_adjusts(product, way):
    assert_exact(product, (20, 50, 30), way=way)


def test_sums_are_kept_in_float32(product):
    ones, c = np.ones((1, 4097), np.float16), np.empty((1, 1), np.float32)
    product(a=ones, b=ones.reshape(-1, 1), bias=None, c=c)
    assert c.item() == 4097  # a float16 sum stops at 2048


def test_random_tilings_are_valid_and_cover_the_product(product):
    random = np.random.default_rng(10)
    for _ in range(40):
        shape = tuple(int(size) for size in 2 ** random.uniform(0, 9.5, 3))
        way, cores = int(random.integers(2)), int(random.integers(1, 49))
        assert_exact(product, shape, random.choice(FLOAT_DTYPES), way=way, cores=cores)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"way": Way.ZZ_TILING}, "only CubeFormat::ND and NZ"),
        ({"base": 24}, "multiples of 16, not 24"),
        ({"base": 256}, "262144 bytes, but L0C has 131072"),
        ({"cores": 49}, "SetDim takes 1 to 48 cores"),
        ({"way": Way.SPLIT_K}, "allows no bias"),
    ],
)
def test_tiling_names_what_it_refuses(product, attributes, words):
    with pytest.raises(CallRefused, match=words):
        multiply(product, (32, 32, 32), **attributes)


@pytest.mark.parametrize(
    ("way", "words"),
    [
        (Way.ROWS_TOO_SHORT, "singleCoreK is 33, but the rows of A have only 32"),
        (Way.BASE_TOO_LARGE, "but L0A has 65536"),
        (Way.PAST_THE_END, "out-of-bounds"),
        (Way.FETCH_FIRST, "call Iterate first"),
    ],
)
def test_a_tiling_or_call_that_does_not_fit_is_found_by_line(product, way, words):
    with contextlib.suppress(DeviceError):
        multiply(product, (32, 32, 32), way=way)
    finding = product.findings[0]
    assert words in finding["text"]
    assert finding["places"][0]["file"].endswith("product.cpp")


@pytest.mark.multidevice
def test_a_matmul_on_a_tile_that_has_not_arrived_is_found_by_line(tmp_path):
    name = "tiled_all_gather_matmul"
    copy_operators(tmp_path, f"mc2/{name}", "mc2/tiled_matmul_common")
    folder = tmp_path / "experimental/mc2"
    shared = (folder / "tiled_matmul_common/tiled_matmul_kernel.h").read_text()
    line = shared[: shared.index("IterateAll")].count("\n") + 1
    with edited(
        folder / name / "op_kernel" / f"{name}.cpp", "hccl.Wait(isTail ? tail : body);", ""
    ):
        job = run_job("mpi", 2, [name, "--project", tmp_path, "--dtype", "fp16"], tmp_path)
    assert job.report["verdict"] == "fail"
    assert re.search(rf"read-before-wait.*\n.*tiled_matmul_kernel.h:{line}: ", job.output)
