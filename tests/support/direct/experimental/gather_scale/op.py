from comm_ops.declaration import GROUP, HostFunction, Input, Operator, Output

OPERATOR = Operator(
    name="gather_scale",
    inputs=(Input("x", "N"),),
    scalars=(GROUP,),
    outputs=(Output("y", "R*N"),),
    dtypes=("float32",),
    sample=(3000,),
    sources="../../sources",
    direct=HostFunction("functions.asc", "mine::gather_scale", workspace_bytes="4*R*N"),
)
