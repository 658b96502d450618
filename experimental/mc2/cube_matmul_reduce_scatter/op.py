from comm_ops.declaration import GROUP, RANK_SIZE, Limits
from comm_ops.declaration.cards import HCCL_SERVER_LIMITS
from comm_ops.declaration.catalog import find_operator
from comm_ops.declaration.fused_helpers import FUSED_HELPERS
from comm_ops.operators.matmul_family import FLOAT32_BIAS_FOR_BFLOAT16, HALF_DTYPES

_NOT_ON_A5 = Limits(unsupported="the kernel lays out L0A as ascend910b and ascend910_93 do")

OPERATOR = find_operator("matmul_reduce_scatter").variant(
    "cube_matmul_reduce_scatter",
    summary="matmul_reduce_scatter on the Cube's own instructions: LoadData, Mmad and Fixpipe",
    dtypes=HALF_DTYPES,
    scalars=(GROUP, RANK_SIZE),
    tiles={"M": (32, 256, 1024), "K": (16, 128), "N": (16, 128)},
    limits={
        **HCCL_SERVER_LIMITS,
        "all": Limits(
            sizes={"K": (1, 65535), "N": (0, 65535)}, tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16
        ),
        "sim/ascend950": _NOT_ON_A5,
        "npu/ascend950": _NOT_ON_A5,
    },
    include_dirs=("../tiled_matmul_common", FUSED_HELPERS),
)
