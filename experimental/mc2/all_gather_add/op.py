from comm_ops.declaration import GROUP, RANK_SIZE, Input, Operator, Output
from comm_ops.declaration.cards import HCCL_SERVER_LIMITS

OPERATOR = Operator(
    name="all_gather_add",
    summary="gather_out = every rank's a, joined along axis 0; c = gather_out + b",
    inputs=(Input("a", "M, N"), Input("b", "R*M, N")),
    scalars=(GROUP, RANK_SIZE),
    outputs=(
        Output("c", "R*M, N", aclnn=("cOut",), terms="2"),
        Output(
            "gather_out", "R*M, N", aclnn=("gatherOutOut", "aGathered"), moved=True, shared=True
        ),
    ),
    # Two other public builds of this operator take these.
    other_scalars={"commTurn": 2, "isGatherOut": True},
    collective="all_gather",
    placements={"a": 0},
    sample=(240, 256),
    # The shortest tile and turn, and a shape with several tiles for each core.
    tiles={"N": (512, 8192, 16384)},
    shapes=((1031, 2053),),
    separable=("M", "N"),
    limits=HCCL_SERVER_LIMITS,
)
