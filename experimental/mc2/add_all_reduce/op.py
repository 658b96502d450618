from comm_ops.declaration import GROUP, Input, Operator, Output
from comm_ops.declaration.cards import HCCL_SERVER_LIMITS
from comm_ops.declaration.fused_helpers import FUSED_HELPERS, FUSED_TILES

OPERATOR = Operator(
    name="add_all_reduce",
    summary="c = the sum over ranks of a + b",
    inputs=(Input("a", "M, N"), Input("b", "M, N")),
    scalars=(GROUP,),
    outputs=(Output("c", "M, N", terms="2", reduced=True, shared=True),),
    collective="all_reduce",
    placements={"a": "partial", "b": "partial"},
    sample=(240, 256),
    tiles={"M*N": FUSED_TILES},
    separable=("M", "N"),
    limits=HCCL_SERVER_LIMITS,
    include_dirs=(FUSED_HELPERS,),
)
