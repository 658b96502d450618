"""The header and the checks that are generated from a declaration."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from support.thread_ranks import describe, on_ranks

from comm_ops.build.cpu_header import header_text
from comm_ops.build.cpu_operator import build_cpu_operator, needs_gemm
from comm_ops.build.runtime import runtime_include_dir
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator
from comm_ops.devices import TensorArgument
from comm_ops.errors import CallRefused, UsageError

NULL, INVALID = 161001, 161002
REDUCING = "S group, S reduceOp, I commTurn, I streamMode"
ALLTOALL = (
    "T x1, T x2, T biasOptional, const aclIntArray* alltoAllAxesOptional, S group, "
    "bool transposeX1, bool transposeX2, T output"
)
GROUPED = (
    "T gmmX, T gmmWeight, T sendCountsTensorOptional, T recvCountsTensorOptional, T mmXOptional, "
    "T mmWeightOptional, S group, I epWorldSize, const aclIntArray* sendCounts, "
    "const aclIntArray* recvCounts, bool transGmmWeight, bool transMmWeight"
)
VENDOR_PROTOTYPES = {
    "allto_allv_grouped_mat_mul": f"AlltoAllvGroupedMatMul: {GROUPED}, bool permuteOutFlag, "
    "aclTensor* gmmY, aclTensor* mmYOptional, aclTensor* permuteOutOptional",
    "grouped_mat_mul_allto_allv": f"GroupedMatMulAlltoAllv: {GROUPED}, aclTensor* y, "
    "aclTensor* mmYOptional",
    "all_gather_matmul": "AllGatherMatmul: T x1, T x2, T bias, S group, I gatherIndex, "
    "I commTurn, I streamMode, T output, T gatherOut",
    "matmul_reduce_scatter": f"MatmulReduceScatter: T x1, T x2, T bias, {REDUCING}, T output",
    "matmul_all_reduce": f"MatmulAllReduce: T x1, T x2, T bias, {REDUCING}, T output",
    "matmul_all_reduce_add_rms_norm": "MatmulAllReduceAddRmsNorm: T x1, T x2, T bias, T residual, "
    f"T gamma, double epsilon, {REDUCING}, T y, T normOut",
    "matmul_allto_all": f"MatmulAlltoAll: {ALLTOALL}",
    "allto_all_matmul": f"AlltoAllMatmul: {ALLTOALL}, T alltoAllOutOptional",
    "all_gather_add": "AllGatherAdd: T a, T b, S group, I rankSize, T cOut, T gatherOutOut",
}

DECLARATION = """
from comm_ops.declaration import Attribute, Input, Limits, Operator, Output, Scalar

OPERATOR = Operator(
    name="scale_pairs",
    inputs=(
        Input("x", "M..., 2*N", ndim=(2, 3)),
        Input("counts", "N", dtype="int32"),
        Input("extra", "N", optional=True),
    ),
    attributes=(Attribute("factor", 2.0, between=(0, float("inf"))), Attribute("mode", "first")),
    scalars=(Scalar("axes", (0,), also=((1, 2),)), Scalar("kind", "sum"), Scalar("turns", 0)),
    outputs=(Output("y", "M..., N", ndim=(2, 3)),),
    shape="M..., N",
    sample=(2, 4),
    limits={
        "cpu": Limits(
            dtypes=("float32",), sizes={"M": (1, 12)}, multiples={"M*N": 4}, absent=("extra",)
        )
    },
)
"""
KERNEL = """
#include "arguments.h"

void comm_ops::cpu::run(const Arguments& args) {
  const float* x = static_cast<const float*>(args.x.data()) + (args.mode == "second");
  float* y = static_cast<float*>(args.y.data());
  for (int64_t index = 0; index < args.M * args.N; ++index) y[index] = x[2 * index] * args.factor;
}
"""


@pytest.fixture(scope="module")
def scale_pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project") / "experimental" / "scale_pairs"
    (folder / "op_cpu").mkdir(parents=True)
    (folder / "op.py").write_text(DECLARATION)
    (folder / "op_cpu" / "kernel.cpp").write_text(KERNEL)
    return find_operator("scale_pairs", folder.parent.parent)


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def call(operator, **changes):
    values = {"x": floats(2, 3, 8), "counts": np.ones(4, np.int32), "y": floats(2, 3, 4), **changes}
    on_ranks(1, lambda rank: rank.call(operator, **values))
    return values


@pytest.mark.parametrize("name", VENDOR_PROTOTYPES)
def test_the_header_has_the_vendors_prototype(name):
    text = " ".join(header_text(find_operator(name)).split())
    op_type, listed = re.search(r"aclnn(\w+)GetWorkspaceSize\( (.*?), uint64_t\*", text).groups()
    for c_type, letter in (("const aclTensor*", "T"), ("const char*", "S"), ("int64_t", "I")):
        listed = listed.replace(c_type, letter)
    assert f"{op_type}: {listed}" == VENDOR_PROTOTYPES[name]


def test_the_header_is_plain_c():
    command = ["gcc", "-fsyntax-only", f"-I{runtime_include_dir()}", "-xc", "-"]
    text = header_text(find_operator("allto_all_matmul"))
    assert subprocess.run(command, input=text, text=True, check=False).returncode == 0


def test_a_projects_kernel_gets_its_sizes_and_attributes(scale_pairs):
    values = call(scale_pairs, factor=3.0, mode="second", axes=(1, 2))
    assert np.array_equal(values["y"], values["x"][..., 1::2] * 3)


MEMORY = floats(64)
REFUSALS = {
    "x must not be NULL": ({"x": None}, NULL),
    "mode must not be NULL": ({"mode": None}, NULL),
    "axes must not be NULL": ({"axes": None}, NULL),
    "y has elements, but its data is NULL": ({"y": TensorArgument(0, (6, 4), "float32")}, NULL),
    "x is float16, but must be float32": ({"x": floats(2, 3, 8).astype(np.float16)}, INVALID),
    "counts is float32, but must be int32": ({"counts": floats(4)}, INVALID),
    "x has shape (8), but must have 2 to 3 dimensions": ({"x": floats(8)}, INVALID),
    "x has shape (6, 9), but must be (M..., 2*N)": ({"x": floats(6, 9)}, INVALID),
    "y has shape (6, 5), but must be (M..., N) with R = 1, M = 6, N = 4": (
        {"y": floats(6, 5)},
        INVALID,
    ),
    "its leading axes must be those of x, (2, 3, 8)": ({"y": floats(3, 2, 4)}, INVALID),
    "strides (1, 6), but must be contiguous": ({"y": floats(4, 6).T}, INVALID),
    "y overlaps x": ({"x": MEMORY[:48].reshape(6, 8), "y": MEMORY[40:].reshape(6, 4)}, INVALID),
    "y is not aligned": (
        {"y": TensorArgument(describe(MEMORY).address + 1, (6, 4), "float32")},
        INVALID,
    ),
    "extra is not supported on cpu": ({"extra": floats(4)}, INVALID),
    "M must be at least 1, not 0": ({"x": floats(0, 8), "y": floats(0, 4)}, INVALID),
    "M must be at most 12, not 13": ({"x": floats(13, 8), "y": floats(13, 4)}, INVALID),
    "M*N must be a multiple of 4, not 3": (
        {"x": floats(3, 2), "counts": np.ones(1, np.int32), "y": floats(3, 1)},
        INVALID,
    ),
    "factor must be above 0 and below inf, not nan": ({"factor": float("nan")}, INVALID),
    "axes must be [0] or [1, 2], not [2, 1]": ({"axes": (2, 1)}, INVALID),
    'kind must be "sum", not "max"': ({"kind": "max"}, INVALID),
    "turns must be 0, not 2": ({"turns": 2}, INVALID),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_stage_one_names_the_rule_that_was_broken(scale_pairs, message):
    changes, code = REFUSALS[message]
    with pytest.raises(CallRefused, match=re.escape(message)) as refusal:
        call(scale_pairs, **changes)
    assert refusal.value.code == code


def test_an_operator_without_a_kernel_is_a_usage_error():
    with pytest.raises(UsageError, match="abs has no CPU kernel"):
        build_cpu_operator(find_operator("abs"), BuildSettings("cpu"))


@pytest.mark.parametrize(
    ("name", "needed"), [("all_gather_add", False), ("matmul_all_reduce", True)]
)
def test_a_library_says_whether_it_needs_the_gemm(name, needed):
    operator = find_operator(name)
    library = ctypes.CDLL(str(build_cpu_operator(operator, BuildSettings("cpu")).library))
    assert needs_gemm(library, operator) is needed
