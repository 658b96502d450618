from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="abs",
    summary="y = |x|, on one device",
    inputs=(Input("x", "N..."),),
    outputs=(Output("y", "N...", aclnn=("out",), moved=True),),
    sample=(240, 256),
    tiles={"N": (4096, 48 * 4096)},
    separable=("N",),
)
