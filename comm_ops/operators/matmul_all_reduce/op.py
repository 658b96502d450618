from comm_ops.declaration import Input, Limits, Operator, Output
from comm_ops.operators.matmul_family import (
    BIAS,
    HALF_DTYPES,
    INT32_MAX,
    NOT_ON_A3,
    REDUCING_SCALARS,
    ROW_PARALLEL,
    SAMPLE,
    X2,
)

OPERATOR = Operator(
    name="matmul_all_reduce",
    summary="output = the sum over ranks of x1 @ x2 + bias",
    inputs=(Input("x1", "M..., K", ndim=(2, 3)), X2, BIAS),
    scalars=REDUCING_SCALARS,
    outputs=(Output("output", "M..., N", ndim=(2, 3), terms="K", reduced=True, shared=True),),
    collective="all_reduce",
    autocast=True,
    placements=ROW_PARALLEL,
    shape="M..., K, N",
    sample=SAMPLE,
    shapes=((3, 5, 256, 40),),
    separable=("M", "N"),
    builtin=True,
    limits={
        "npu": Limits(
            dtypes=HALF_DTYPES,
            sizes={"M": (0, INT32_MAX), "K": (1, INT32_MAX), "N": (0, INT32_MAX)},
            dense=True,
        ),
        "npu/ascend910b": Limits(ranks=(1, 2, 4, 8), one_host=True),
        "npu/ascend910_93": NOT_ON_A3,
        "npu/ascend950": Limits(ranks=(1, 2, 4, 8, 16, 32, 64)),
    },
)
