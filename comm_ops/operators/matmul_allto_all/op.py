from comm_ops.declaration import Input, Limits, Operator, Output
from comm_ops.operators.matmul_family import (
    ALLTOALL_BIAS,
    ALLTOALL_GAPS,
    FLOAT32_BIAS_FOR_BFLOAT16,
    HALF_DTYPES,
    SAMPLE,
    X2,
    alltoall_scalars,
    alltoall_window_on_a2,
)

OPERATOR = Operator(
    name="matmul_allto_all",
    op_type="MatmulAlltoAll",
    summary="output = this rank's block of columns of every rank's x1 @ x2 + bias, stacked by rows",
    inputs=(Input("x1", "M, K"), X2, ALLTOALL_BIAS),
    scalars=alltoall_scalars(axes=(-1, -2)),
    outputs=(Output("output", "R*M, N/R", terms="K"),),
    collective="all_to_all",
    leading_axes="M",
    autocast=True,
    placements={"x1": 0, "output": -1},
    shape="M, K, N",
    sample=SAMPLE,
    separable=("M", "N"),
    builtin=True,
    builtin_gaps=ALLTOALL_GAPS,
    limits={
        "npu": Limits(dtypes=HALF_DTYPES, sizes={"K": (1, 65535), "N": (2, None)}),
        "npu/ascend910b": Limits(
            ranks=(2, 4, 8),
            one_host=True,
            window_bytes=alltoall_window_on_a2,
            sizes={"M": (1, None), "N": (2, 368640)},
            contiguous=True,
            tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16,
        ),
        "npu/ascend910_93": Limits(
            ranks=(2, 4, 8, 16),
            sizes={"M": (1, None)},
            contiguous=True,
            tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16,
        ),
        "npu/ascend950": Limits(ranks=(2, 4, 8, 16)),
    },
)
