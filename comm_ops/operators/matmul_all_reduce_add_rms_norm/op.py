from comm_ops.declaration import Attribute, Input, Limits, Operator, Output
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
    name="matmul_all_reduce_add_rms_norm",
    summary="y = residual + the sum over ranks of x1 @ x2 + bias; norm_out = RMSNorm(y) * gamma",
    inputs=(
        Input("x1", "M..., K", ndim=(2, 3)),
        X2,
        BIAS,
        Input("residual", "M..., N", ndim=(3, 3), replicated=True),
        Input("gamma", "N", replicated=True),
    ),
    attributes=(Attribute("epsilon", 1e-6, between=(0, 1), samples=(0.5,)),),
    scalars=REDUCING_SCALARS,
    outputs=(
        Output("y", "M..., N", ndim=(3, 3), terms="K", reduced=True, shared=True),
        Output("norm_out", "M..., N", ndim=(3, 3), terms="K", reduced=True, shared=True),
    ),
    collective="all_reduce",
    autocast=True,
    placements=ROW_PARALLEL,
    shape="M..., K, N",
    sample=SAMPLE,
    shapes=((3, 5, 256, 40),),
    separable=("M",),
    builtin=True,
    limits={
        "npu": Limits(
            dtypes=HALF_DTYPES,
            sizes={"M": (0, INT32_MAX), "K": (1, 65535), "N": (0, 65535)},
            dense=True,
        ),
        "npu/ascend910b": Limits(ranks=(1, 2, 4, 8), one_host=True),
        "npu/ascend910_93": NOT_ON_A3,
        "npu/ascend950": Limits(unsupported="CANN does not have this operator on ascend950"),
    },
)
