from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="tally",
    summary="adds to an output that its caller has filled",
    inputs=(Input("x", "N"), Input("total", "N", aclnn=("out",))),
    outputs=(Output("new_total", "N", overwrites="total"),),
    dtypes=("int32",),
    sample=(8,),
)
