"""The parameters and vendor limits that the matmul operators have in common."""

from comm_ops.declaration import GROUP, Input, Limits, Scalar
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.declaration.pytorch_fields import Placement

X2 = Input("x2", "K, N", transposable=True)
BIAS = Input("bias", "N", optional=True)

COMM_TURN = Scalar("comm_turn", 0)
STREAM_MODE = Scalar("stream_mode", 1)
REDUCING_SCALARS = (GROUP, Scalar("reduce_op", "sum"), COMM_TURN, STREAM_MODE)

ROW_PARALLEL: dict[str, Placement] = {"x1": -1, "x2": 0, "bias": "partial"}
"""The ranks split K, and each adds its bias to the sum."""

SAMPLE = (192, 256, 384)
"""M and N divide among 1, 2, 3, 4, 6, 8, 16, 32 or 64 ranks; K is the least that CANN takes."""

HALF_DTYPES = ("float16", "bfloat16")
INT32_MAX = 2**31 - 1
NOT_ON_A3 = Limits(unsupported="CANN does not have this operator on ascend910_93")
BEFORE_A5 = ("ascend910b", "ascend910_93")
"""On ascend950, two of CANN's operators hand over to their V2, which checks more."""

ALLTOALL_BIAS = Input("bias", "N", optional=True, or_float32=True, aclnn=("biasOptional",))
FLOAT32_BIAS_FOR_BFLOAT16 = {"bias": {"bfloat16": "float32"}}
ALLTOALL_GAPS = (
    Gap(before=(9, 0), limits=Limits(unsupported="CANN has this operator from 9.0 on")),
    Gap(mistakes=("x2_null",), outcome="reads through a NULL x2, which would end the job"),
)


def alltoall_window_on_a2() -> int:
    """The kernels lay the window out without asking for its size."""
    return 200 * 2**20


def alltoall_scalars(axes: tuple[int, int]) -> tuple[Scalar, ...]:
    return (
        Scalar("axes", None, also=(axes,), aclnn=("alltoAllAxesOptional",)),
        GROUP,
        Scalar("transpose_x1", False),
        Scalar("transpose_x2", False, also=(True,), transposes="x2"),
    )
