from comm_ops.declaration import GROUP, Limits
from comm_ops.declaration.cards import HCCL_SERVER_LIMITS
from comm_ops.declaration.catalog import find_operator
from comm_ops.declaration.fused_helpers import FUSED_HELPERS
from comm_ops.operators.matmul_family import FLOAT32_BIAS_FOR_BFLOAT16

OPERATOR = find_operator("matmul_all_reduce").variant(
    "tiled_matmul_all_reduce",
    summary="matmul_all_reduce in Ascend C: each turn is reduced while the next is multiplied",
    scalars=(GROUP,),
    tiles={"M": (64, 128, 256)},
    limits={
        **HCCL_SERVER_LIMITS,
        "all": Limits(sizes={"K": (1, None)}, tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16),
    },
    include_dirs=("../tiled_matmul_common", FUSED_HELPERS),
)
