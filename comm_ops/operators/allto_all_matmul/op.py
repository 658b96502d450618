from comm_ops.declaration import Input, Limits, Operator, Output
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.operators.matmul_family import (
    ALLTOALL_BIAS,
    ALLTOALL_GAPS,
    FLOAT32_BIAS_FOR_BFLOAT16,
    HALF_DTYPES,
    SAMPLE,
    alltoall_scalars,
    alltoall_window_on_a2,
)

OPERATOR = Operator(
    name="allto_all_matmul",
    op_type="AlltoAllMatmul",
    summary="alltoall_out = this rank's block of rows of every rank's x1, joined by columns; "
    "output = alltoall_out @ x2 + bias",
    inputs=(Input("x1", "M, K"), Input("x2", "R*K, N", transposable=True), ALLTOALL_BIAS),
    scalars=alltoall_scalars(axes=(-2, -1)),
    outputs=(
        Output("output", "M/R, N", terms="R*K"),
        Output(
            "alltoall_out", "M/R, R*K", moved=True, optional=True, aclnn=("alltoAllOutOptional",)
        ),
    ),
    collective="all_to_all",
    leading_axes="M",
    autocast=True,
    placements={"x1": -1, "output": 0, "alltoall_out": 0},
    shape="M, K, N",
    sample=SAMPLE,
    separable=("M", "N"),
    builtin=True,
    builtin_gaps=(
        *ALLTOALL_GAPS,
        Gap(socs=("ascend910b",), mistakes=("alltoall_out_axis*", "alltoall_out_for_*")),
    ),
    limits={
        "npu": Limits(dtypes=HALF_DTYPES, sizes={"R*K": (1, 65535), "N": (1, None)}),
        "npu/ascend910b": Limits(
            ranks=(2, 4, 8),
            one_host=True,
            window_bytes=alltoall_window_on_a2,
            sizes={"M": (1, None), "R*K": (1, 35000)},
            contiguous=True,
            tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16,
        ),
        "npu/ascend910_93": Limits(
            ranks=(2, 4, 8, 16), contiguous=True, tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16
        ),
        "npu/ascend950": Limits(ranks=(2, 4, 8, 16)),
    },
)
