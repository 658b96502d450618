from comm_ops.declaration import GROUP, Input, Operator

OPERATOR = Operator(
    name="meet",
    summary="no output: a barrier that must leave its input alone",
    inputs=(Input("x", "N"),),
    scalars=(GROUP,),
    dtypes=("float32",),
    sample=(8,),
)
