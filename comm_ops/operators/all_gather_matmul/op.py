from comm_ops.declaration import GROUP, Input, Limits, Operator, Output, Scalar
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.operators.matmul_family import (
    BEFORE_A5,
    BIAS,
    COMM_TURN,
    HALF_DTYPES,
    SAMPLE,
    STREAM_MODE,
    X2,
)

OPERATOR = Operator(
    name="all_gather_matmul",
    summary="gather_out = every rank's x1, joined along axis 0; output = gather_out @ x2 + bias",
    inputs=(Input("x1", "M, K"), X2, BIAS),
    scalars=(GROUP, Scalar("gather_index", 0), COMM_TURN, STREAM_MODE),
    outputs=(
        Output("output", "R*M, N", terms="K"),
        Output("gather_out", "R*M, K", moved=True, shared=True, optional=True),
    ),
    collective="all_gather",
    leading_axes="M",
    autocast=True,
    placements={"x1": 0, "x2": -1, "bias": 0, "output": -1},
    shape="M, K, N",
    sample=SAMPLE,
    separable=("M", "N"),
    builtin=True,
    builtin_gaps=(
        Gap(mistakes=("bias_extra_axis", "output_extra_axis", "gather_out_extra_axis")),
        Gap(socs=BEFORE_A5, mistakes=("bias_axis0_*", "gather_out_axis0_*", "gather_out_for_*")),
        Gap(before=(9, 0), mistakes=("x1_axis0_*", "output_axis0_*", "output_for_*", "all_for_*")),
    ),
    limits={
        "npu": Limits(dtypes=HALF_DTYPES, sizes={"K": (256, 65534)}, dense=True),
        "npu/ascend910b": Limits(ranks=(2, 4, 8), one_host=True, absent=("bias",)),
        "npu/ascend910_93": Limits(ranks=(2, 4, 8, 16, 32), absent=("bias",)),
        "npu/ascend950": Limits(ranks=(2, 4, 8, 16, 32, 64)),
    },
)
