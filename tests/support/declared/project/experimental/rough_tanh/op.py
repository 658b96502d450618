from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="rough_tanh",
    inputs=(Input("x", "N"),),
    outputs=(Output("y", "N", atol=1e-3, rtol=1e-2),),
    dtypes=("float32",),
    sample=(500,),
)
