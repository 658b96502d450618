"""The CPU kernel on each of torch's products, with data on which no step may round."""

import ctypes

import numpy as np
import pytest
import torch
from support.thread_ranks import on_ranks

from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_golden
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.devices import int8_gemm
from comm_ops.devices.gemm import register_gemm
from comm_ops.devices.runtime import load_runtime
from comm_ops.errors import CallRefused
from comm_ops.operators.torch_int8 import int8_product

OPERATOR = find_operator("quant_matmul_all_reduce")
LONGEST = 2**17 - 1
INT32 = np.iinfo(np.int32)


@pytest.fixture(params=["float32", "int_mm", "int_mm_operator"])
def route(request):
    library = load_runtime().libraries[0]
    register_gemm(library)
    int8_gemm.register_int8_gemm(library)
    functions = None
    if request.param != "float32":
        functions = int8_gemm.torch_int8_functions()
        if not getattr(functions, request.param) or not int8_gemm.is_exact(torch._int_mm):
            pytest.skip(f"this torch has no exact {request.param}")
        if request.param == "int_mm_operator":
            functions.int_mm = None
    library.commOpsUseTorchInt8Gemm(functions and ctypes.byref(functions))
    yield
    int8_gemm.register_int8_gemm.__wrapped__(library)


def outputs_of(by_rank, dtype="float16", share_memory=True):
    def run(rank):
        given = {each.name: None for each in OPERATOR.inputs} | by_rank[rank.rank]
        shape = (*given["x1"].shape[:-1], given["x2"].shape[1])
        output = np.full(shape, np.nan, numpy_dtype(dtype))
        rank.call(OPERATOR, **given, output=output)
        return output.astype(np.float64)

    return on_ranks(len(by_rank), run, share_memory=share_memory)


def laid_out(matrix, order, padding):
    rows, columns = matrix.shape
    view = np.full((rows + padding, columns + padding), 99, np.int8, order)[:rows, :columns]
    view[...] = matrix
    return view


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("shape", "padding"),
    [
        ((1, 2100, 70), 0),
        ((2, 70, 4400), 0),
        ((3, 600, 4400), 3),
        ((130, 1025, 520), 0),
        ((70, LONGEST, 3), 0),
        *(((2, k, n), 0) for k, n in ((1, 3), (3, 1), (0, 3))),
    ],
)
def test_the_product_is_exact_to_its_last_bit(shape, padding, order):
    """The bias takes away all but a little of the product, so the output shows its low bits."""
    m, k, n = shape
    random = np.random.default_rng(1)
    x1 = np.tile(random.choice(np.array([-128, -127, -128, -125], np.int8), k), (m, 1))
    x1[:, :1] += random.integers(0, 8, (m, min(k, 1)), np.int8)
    x2 = random.integers(-128, 128, (k, n), np.int8)
    x2[:, 0], x2[:, -1] = -128, 127
    product = x1.astype(np.float64) @ x2
    given = {"x1": x1, "x2": laid_out(x2, order, padding), "bias": (-product[0]).astype(np.int32)}
    (output,) = outputs_of([given | {"dequant_scale": np.ones(1, np.float32)}])
    assert np.array_equal(output, product - product[0])


@pytest.mark.usefixtures("route")
def test_a_bias_that_takes_the_sum_past_int32_does_not_wrap():
    x2 = np.tile(np.array([-128, 127], np.int8), (LONGEST, 1))
    given = {"x1": np.full((1, LONGEST), -128, np.int8), "x2": x2}
    given["bias"] = np.array([INT32.max, INT32.min], np.int32)
    given["dequant_scale"] = np.full(2, 2**-24, np.float32)
    assert outputs_of([given])[0].tolist() == [[256, -255]]


def test_a_product_that_int32_may_not_hold_is_refused():
    given = {"x1": np.zeros((1, LONGEST + 1), np.int8), "x2": np.zeros((LONGEST + 1, 1), np.int8)}
    with pytest.raises(CallRefused, match="K must be at most 131071, not 131072"):
        outputs_of([given | {"dequant_scale": np.ones(1, np.float32)}])


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_only_19_bits_of_a_packed_scale_count(dtype):
    packed = int(np.float32(-3).view(np.uint32)) | 0x1FFF | 1 << 46
    given = {"x1": np.full((1, 1), 31, np.int8), "x2": np.full((1, 2), 22, np.int8)}
    given["dequant_scale"] = np.full((1, 2), packed, dtype)
    assert outputs_of([given])[0].tolist() == [[-2046, -2046]]


@pytest.mark.parametrize("shape", [(2,), (2, 3), (3, 1), (1, 1), (1, 1, 3)])
def test_a_scale_of_another_shape_is_refused(shape):
    given = {"x1": np.ones((2, 2), np.int8), "x2": np.ones((2, 3), np.int8)}
    with pytest.raises(CallRefused, match="dequant_scale has shape"):
        outputs_of([given | {"dequant_scale": np.ones(shape, np.float32)}])


@pytest.mark.parametrize("share_memory", [True, False], ids=["one_host", "between_hosts"])
@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((1101, 5, 1011), 3), ((4, 2, 540_003), 3), ((70, 2, 128), 8)],
    ids=["some_rows", "part_of_a_row", "many_ranks"],
)
def test_turns_and_ranks_that_differ_in_their_inputs(shape, ranks, share_memory, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    m, k, n = shape
    random, by_rank = np.random.default_rng(2), []

    def draw(dtype, *shape):
        return random.integers(-2, 3, shape, np.int8).astype(dtype)

    for rank in range(ranks):
        given = {"x1": draw(np.int8, m, k), "x2": draw(np.int8, k, n)}
        given["dequant_scale"] = draw(np.float32, *[(n,), (1,), (1, n)][rank % 3])
        given["bias"] = draw(np.int32, n) if rank % 3 == 1 else None
        given["x3"] = draw(np.float16, m, n) if rank % 2 == 0 else None
        given["pertoken_scale"] = draw(np.float32, m) if rank % 3 < 2 else None
        by_rank.append(given)
    expected = load_golden(OPERATOR)(**{n: [each[n] for each in by_rank] for n in given}, rank=0)
    for output in outputs_of(by_rank, share_memory=share_memory):
        assert np.array_equal(output, expected)


def in_int32(a, b):
    return a.int() @ b.int()


def saturating(a, b):
    terms = torch.nn.functional.pad((a.int() + 128)[:, :, None] * b, (0, 0, 0, len(b) % 2))
    return (terms[:, ::2] + terms[:, 1::2]).clamp(-(2**15), 2**15 - 1).sum(1) - 128 * b.sum(0)


@pytest.mark.parametrize(
    ("int_mm", "exact"),
    [
        (in_int32, True),
        (saturating, False),
        (lambda a, b: in_int32(a, b).float().int(), False),
        (lambda a, b: in_int32(a, b) if len(a) > 1 else saturating(a, b), False),
        (lambda a, b: in_int32(a, b) if b.is_contiguous() else saturating(a, b), False),
    ],
    ids=["right", "saturates", "through_float32", "wrong_for_one_row", "wrong_if_transposed"],
)
def test_the_probe_knows_an_inexact_product(int_mm, exact):
    assert int8_gemm.is_exact(int_mm) == exact


@pytest.mark.parametrize("serves", [False, True])
def test_the_unfused_product_is_exact_on_either_route(serves, monkeypatch):
    if serves and not int8_gemm.is_exact(torch._int_mm):
        pytest.skip("this torch has no exact _int_mm")
    monkeypatch.setattr("comm_ops.operators.torch_int8.int_mm_serves", lambda: serves)
    assert int8_gemm.is_exact(int8_product)
