"""Whichever of torch's products a processor gets, the kernels' results are the same."""

import ctypes

import numpy as np
import pytest
from support.thread_ranks import on_ranks

from comm_ops.declaration import find_operator
from comm_ops.declaration.dtypes import FLOAT_DTYPES, numpy_dtype
from comm_ops.devices.gemm import DECLINED, register_gemm, torch_functions
from comm_ops.devices.runtime import load_runtime

OLD_INTEL = "vendor_id : GenuineIntel\nflags : avx2 f16c"
NEW_INTEL = "vendor_id : GenuineIntel\nflags : avx512f amx_bf16 amx_fp16"
NEW_AMD = "vendor_id : AuthenticAMD\nflags : avx512f avx512_bf16"
NEW_ARM = "Features : fp asimd fphp asimdhp bf16"


@pytest.mark.parametrize(
    ("cpuinfo", "widened"),
    [
        ("", ["float16", "bfloat16"]),
        (OLD_INTEL, ["float16", "bfloat16"]),
        (NEW_INTEL, []),
        (NEW_AMD, ["float16"]),
        (NEW_ARM, ["float16"]),
    ],
)
def test_a_dtype_is_widened_unless_the_processor_multiplies_it(cpuinfo, widened):
    functions = torch_functions(cpuinfo)
    assert [name for name in FLOAT_DTYPES if getattr(functions, name) == DECLINED] == widened


@pytest.fixture
def runtime():
    library = load_runtime().libraries[0]
    register_gemm(library)
    yield library
    register_gemm.__wrapped__(library)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize(
    "cpuinfo", [OLD_INTEL, NEW_INTEL, NEW_AMD], ids=["widened", "mm", "onednn"]
)
def test_every_route_gives_the_exact_product(runtime, cpuinfo, dtype):
    runtime.commOpsUseTorchGemm(ctypes.byref(torch_functions(cpuinfo)))
    random = np.random.default_rng(5)
    x1, x2, bias = (random.integers(-1, 2, shape) for shape in ((33, 600), (600, 700), 700))
    values = {"x1": x1, "x2": x2, "bias": bias, "output": np.full((33, 700), np.nan)}
    values = {name: array.astype(numpy_dtype(dtype)) for name, array in values.items()}
    on_ranks(1, lambda rank: rank.call(find_operator("all_gather_matmul"), **values))
    assert np.array_equal(values["output"].astype(np.float64), x1 @ x2 + bias)
