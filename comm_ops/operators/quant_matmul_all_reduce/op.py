from collections.abc import Mapping

from comm_ops.declaration import Input, Limits, Operator, Output
from comm_ops.operators.matmul_family import (
    INT32_MAX,
    NOT_ON_A3,
    REDUCING_SCALARS,
    ROW_PARALLEL,
    SAMPLE,
)

# One more term of -128 * -128 would not fit in int32.
LONGEST_SUM = INT32_MAX // 128**2


def _scale_for_float16(dtypes: Mapping[str, str], pertoken_scale: int | None) -> str | None:
    if dtypes["output"] != "float16":
        return None
    if pertoken_scale is None and dtypes["dequant_scale"] == "float32":
        return "a float16 output without pertoken_scale needs a dequant_scale packed in int64"
    if pertoken_scale is not None and dtypes["dequant_scale"] != "float32":
        return "a float16 output with pertoken_scale needs a float32 dequant_scale"
    return None


OPERATOR = Operator(
    name="quant_matmul_all_reduce",
    summary="output = the sum over ranks of (x1 @ x2 + bias) * dequant_scale * pertoken_scale + x3",
    inputs=(
        Input("x1", "M..., K", ndim=(2, 3), dtype="int8"),
        Input("x2", "K, N", dtype="int8", transposable=True),
        Input("dequant_scale", "N", or_shape=("1", "1, N")),
        Input("bias", "N", dtype="int32", optional=True, aclnn=("biasOptional",)),
        Input("x3", "M..., N", ndim=(2, 3), optional=True, aclnn=("x3Optional",)),
        Input(
            "pertoken_scale", "M", dtype="float32", optional=True, aclnn=("pertokenScaleOptional",)
        ),
    ),
    scalars=REDUCING_SCALARS,
    outputs=(
        Output("output", "M..., N", ndim=(2, 3), terms="K", reduced=True, shared=True, roundings=2),
    ),
    dtype_from="output",
    dtype_rows=(
        {"output": "bfloat16"},
        {"output": "float16", "dequant_scale": "float32"},
        {"output": "float16", "dequant_scale": "int64", "pertoken_scale": None},
        {"output": "float16", "dequant_scale": "uint64", "pertoken_scale": None},
    ),
    # The first version has no per-token scale.
    aclnn="aclnnQuantMatmulAllReduceV2",
    aclnn_order=(
        *("x1", "x2", "bias", "x3", "dequant_scale", "pertoken_scale"),
        *("group", "reduce_op", "comm_turn", "stream_mode", "output"),
    ),
    collective="all_reduce",
    placements={**ROW_PARALLEL, "x3": "partial"},
    shape="M..., K, N",
    sample=SAMPLE,
    shapes=((3, 5, 256, 40), (19, 4200, 300), (5, 300, 4400)),
    tiles={"K": (1024,)},
    separable=("M", "N"),
    builtin=True,
    limits={
        "cpu": Limits(sizes={"K": (0, LONGEST_SUM)}),
        "npu": Limits(
            sizes={"M": (1, INT32_MAX), "K": (1, 65535), "N": (1, 65535)},
            dense=True,
            requires=_scale_for_float16,
        ),
        "npu/ascend910b": Limits(ranks=(1, 2, 4, 8), one_host=True),
        "npu/ascend910_93": NOT_ON_A3,
        "npu/ascend950": Limits(ranks=(1, 2, 4, 8, 16, 32, 64)),
    },
)
