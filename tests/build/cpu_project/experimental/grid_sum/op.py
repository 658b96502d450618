from comm_ops.declaration import (
    Attribute,
    FromCommunicator,
    Group,
    Input,
    Operator,
    Output,
    Scalar,
    Scenario,
)

OPERATOR = Operator(
    name="grid_sum",
    summary="the sum of x over the first group, gathered over the second",
    inputs=(Input("x", "N"),),
    attributes=(Attribute("mode", 0),),
    groups=(Group("EP"), Group("TP", sizes=(0, 2))),
    scalars=(
        Scalar("group_ep", FromCommunicator.NAME),
        Scalar("ep_world_size", FromCommunicator.SIZE),
        Scalar("group_tp", FromCommunicator.NAME, group="TP"),
        Scalar("tp_world_size", FromCommunicator.SIZE, group="TP"),
        Scalar("tp_rank_id", FromCommunicator.RANK, group="TP"),
    ),
    outputs=(Output("y", "Parts, N", reduced=True),),
    sizes={"Parts": lambda TP: max(TP, 1)},
    dtypes=("float32",),
    sample=(8,),
    scenarios=lambda R: [
        Scenario(shape=(8,), gate=True),
        Scenario(shape=(5,), group_sizes={"TP": 2}),
    ],
)
