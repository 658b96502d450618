from comm_ops.declaration import FromCommunicator, Group, Input, Operator, Output, Scalar

OPERATOR = Operator(
    name="two_groups",
    summary="x gathered over EP, and summed over TP",
    inputs=(Input("x", "M, N"),),
    groups=(Group("EP"), Group("TP", sizes=(2, 0))),
    scalars=(
        Scalar("group_ep", FromCommunicator.NAME),
        Scalar("group_tp", FromCommunicator.NAME, group="TP"),
    ),
    outputs=(Output("gathered", "EP*M, N", moved=True), Output("summed", "M, N", terms="2")),
    dtypes=("float32",),
    sample=(6, 10),
)
