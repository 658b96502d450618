from comm_ops.declaration import Attribute, Group, Input, Operator, Output, Scalar
from comm_ops.declaration.parameters import FromCommunicator

OPERATOR = Operator(
    name="survey",
    summary="y is what tiling learns about two groups",
    inputs=(Input("x", "M, N"), Input("bias", "N", optional=True)),
    attributes=(Attribute("mode", 1), Attribute("word", "plain"), Attribute("axes", (0, 1))),
    groups=(Group("EP"), Group("TP", sizes=(0, 2))),
    scalars=(
        Scalar("group_ep", FromCommunicator.NAME, group="EP"),
        Scalar("group_tp", FromCommunicator.NAME, group="TP"),
        Scalar("rank_id", FromCommunicator.RANK),
    ),
    outputs=(Output("y", "5"),),
    per_rank=("M", "bias"),
    dtypes=("float32",),
    sample=(4, 8),
)
