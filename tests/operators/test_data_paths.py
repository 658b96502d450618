"""Each way that a CPU kernel can move its data, on whole numbers that every dtype holds exactly."""

import ctypes

import numpy as np
import pytest
from support.thread_ranks import on_ranks

from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_golden
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.devices.runtime import load_runtime
from comm_ops.errors import CallRefused

REDUCING = ["matmul_reduce_scatter", "matmul_all_reduce", "matmul_all_reduce_add_rms_norm"]
ALLTOALL = ["matmul_allto_all", "allto_all_matmul"]
MATMULS = ["all_gather_matmul", *REDUCING, *ALLTOALL]


class Problem:
    def __init__(self, name, shape, ranks, dtype="bfloat16"):
        self.operator, self.ranks, self.dtype = find_operator(name), ranks, numpy_dtype(dtype)
        self.sizes = self.operator.sizes_of(shape, ranks)
        random = np.random.default_rng(3)
        self.inputs = {
            tensor.name: [
                random.integers(-1, 2, tensor.rule.shape(self.sizes), np.int8).astype(self.dtype)
                for _ in range(ranks)
            ]
            for tensor in self.operator.inputs
        }

    def check(self, change=lambda rank, values: None, *, share_memory=True):
        """`change` may edit each rank's arguments, in ways that leave the result the same."""
        wide = [[each.astype(np.float64) for each in arrays] for arrays in self.inputs.values()]

        def run(rank):
            values = {name: arrays[rank.rank] for name, arrays in self.inputs.items()}
            for tensor in self.operator.outputs:
                values[tensor.name] = np.full(tensor.rule.shape(self.sizes), np.nan, self.dtype)
            change(rank, values)
            rank.call(self.operator, **values)
            return values

        for rank, values in enumerate(on_ranks(self.ranks, run, share_memory=share_memory)):
            golden = load_golden(self.operator)(*wide, rank=rank)
            golden = golden if isinstance(golden, tuple) else (golden,)
            for tensor, expected in zip(self.operator.outputs, golden, strict=True):
                actual = values[tensor.name]
                if actual is not None and actual.size:
                    tolerance = 2**-7 if tensor.name == "norm_out" else 0
                    close = np.abs(actual.astype(np.float64) - expected) <= tolerance * abs(
                        expected
                    )
                    assert close.all(), f"{tensor.name} on rank {rank}: {np.argwhere(~close)[:3]}"


@pytest.fixture(params=[True, False], ids=["one_host", "between_hosts"])
def share_memory(request):
    return request.param


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")


@pytest.mark.parametrize("ranks", [1, 3, 8])
@pytest.mark.parametrize("name", MATMULS)
def test_any_rank_count(name, ranks, share_memory):
    Problem(name, (24, 7, 48), ranks, "float16").check(share_memory=share_memory)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("name", ["matmul_all_reduce", "matmul_allto_all"])
def test_the_most_ranks(name, share_memory):
    Problem(name, (70, 2, 128), 64, "float16").check(share_memory=share_memory)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("shape", [(1101, 5, 1011), (6, 2, 540_003)], ids=["rows", "part_of_a_row"])
@pytest.mark.parametrize("name", [*REDUCING, "matmul_allto_all"])
def test_a_window_holds_only_some(name, shape, share_memory):
    Problem(name, shape, 3).check(share_memory=share_memory)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("name", ["all_gather_matmul", "allto_all_matmul"])
def test_x1_travels_in_turns(name, share_memory):
    Problem(name, (3003, 101, 3), 3, "float32").check(share_memory=share_memory)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("rows", [3, 6, 7], ids=["idle_ranks", "empty_last_share", "short_share"])
@pytest.mark.parametrize("name", REDUCING[1:])
def test_shares_of_a_two_step_sum_need_not_be_equal(name, rows, dtype, share_memory):
    Problem(name, (rows, 3, 12_001), 4, dtype).check(share_memory=share_memory)


@pytest.mark.parametrize("name", MATMULS)
def test_a_bias_on_one_rank_only(name, share_memory):
    problem = Problem(name, (6, 5, 9), 3)
    for rank in (0, 2):
        problem.inputs["bias"][rank][:] = 0

    def drop_zeros(rank, values):
        if rank.rank != 1:
            values["bias"] = None

    problem.check(drop_zeros, share_memory=share_memory)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(130, 520, 600), (2, 1, 3), (2, 3, 1), (2, 0, 3)])
@pytest.mark.parametrize("padding", [0, 3])
def test_x2_is_any_strided_matrix(shape, order, padding, dtype):
    def lay_out(rank, values):
        k, n = values["x2"].shape
        view = np.full((k + padding, n + padding), np.nan, values["x2"].dtype, order)[:k, :n]
        view[...] = values["x2"]
        values["x2"] = view

    Problem("all_gather_matmul", shape, 1, dtype).check(lay_out)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ALLTOALL)
def test_the_vendors_other_spellings_of_an_alltoall(name, dtype):
    def respell(rank, values):
        values["axes"] = (-1, -2) if name == "matmul_allto_all" else (-2, -1)
        values.update(x2=values["x2"].T.copy(), transpose_x2=True)
        values["bias"] = values["bias"].astype(np.float32)

    Problem(name, (6, 5, 70), 2, dtype).check(respell)


@pytest.mark.parametrize("unwanted", [None, np.empty(0, np.float16)], ids=["null", "empty"])
@pytest.mark.parametrize(
    ("name", "output"), [("all_gather_matmul", "gather_out"), ("allto_all_matmul", "alltoall_out")]
)
def test_an_optional_output_can_be_left_out(name, output, unwanted):
    problem = Problem(name, (6, 5, 7), 2, "float16")
    problem.check(lambda rank, values: values.update({output: unwanted}))


@pytest.mark.parametrize("lenders", [(), (1,), (0, 1, 2)])
def test_all_gather_add_reads_device_memory_in_place_and_stages_the_rest(lenders, share_memory):
    buffers = []

    def move_to_device(rank, values):
        if rank.rank in lenders:
            buffer = rank.device.allocate(values["a"].nbytes)
            buffers.append(buffer)
            buffer.upload(values["a"])
            values["a"] = buffer.view().view(values["a"].dtype).reshape(values["a"].shape)

    Problem("all_gather_add", (701, 307), 3).check(move_to_device, share_memory=share_memory)
    for buffer in buffers:
        buffer.free()


def test_a_missing_gemm_is_refused_with_the_remedy():
    problem = Problem("matmul_all_reduce", (2, 2, 2), 1)
    problem.check()
    runtime = load_runtime().libraries[0]
    get, put = runtime["commOpsGetGemm"], runtime["commOpsSetGemm"]
    get.restype, put.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    gemm = get()
    put(None)
    try:
        with pytest.raises(CallRefused, match="needs a GEMM: call it through the comm_ops"):
            problem.check()
    finally:
        put(gemm)
