from comm_ops.declaration import Input, Limits, Operator, Output
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.operators.matmul_family import (
    BEFORE_A5,
    BIAS,
    HALF_DTYPES,
    REDUCING_SCALARS,
    ROW_PARALLEL,
    SAMPLE,
    X2,
)

OPERATOR = Operator(
    name="matmul_reduce_scatter",
    summary="output = this rank's block of rows of the sum over ranks of x1 @ x2 + bias",
    inputs=(Input("x1", "M, K"), X2, BIAS),
    scalars=REDUCING_SCALARS,
    outputs=(Output("output", "M/R, N", terms="K", reduced=True),),
    collective="reduce_scatter",
    leading_axes="M",
    autocast=True,
    placements={**ROW_PARALLEL, "output": 0},
    shape="M, K, N",
    sample=SAMPLE,
    separable=("M", "N"),
    builtin=True,
    builtin_gaps=(
        Gap(mistakes=("output_axis0_*", "output_for_*", "output_extra_axis")),
        # The tiling finds that the ranks do not divide M, and drops that verdict.
        Gap(socs=BEFORE_A5, mistakes=("x1_axis0_*", "M_not_divided_*", "bias_*axis*")),
    ),
    limits={
        "npu": Limits(dtypes=HALF_DTYPES, sizes={"K": (256, 65534)}, absent=("bias",), dense=True),
        "npu/ascend910b": Limits(ranks=(2, 4, 8), one_host=True),
        "npu/ascend910_93": Limits(ranks=(2, 4, 8, 16, 32)),
        "npu/ascend950": Limits(ranks=(2, 4, 8, 16, 32, 64)),
    },
)
