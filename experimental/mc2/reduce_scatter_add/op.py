from comm_ops.declaration import GROUP, RANK_SIZE, Input, Operator, Output
from comm_ops.declaration.cards import HCCL_SERVER_LIMITS
from comm_ops.declaration.fused_helpers import FUSED_HELPERS, FUSED_TILES

OPERATOR = Operator(
    name="reduce_scatter_add",
    summary="c = this rank's block of rows of the sum over ranks of a, plus b",
    inputs=(Input("a", "M, N"), Input("b", "M/R, N")),
    scalars=(GROUP, RANK_SIZE),
    outputs=(Output("c", "M/R, N", terms="2", reduced=True),),
    collective="reduce_scatter",
    placements={"a": "partial", "b": 0, "c": 0},
    sample=(240, 256),
    tiles={"M*N/R": FUSED_TILES},
    separable=("N",),
    limits=HCCL_SERVER_LIMITS,
    include_dirs=(FUSED_HELPERS,),
)
