from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="row_softmax",
    summary="a library tiling inside the operator's own, and the headers of single APIs",
    inputs=(Input("x", "M, K"),),
    outputs=(Output("y", "M, K"),),
    dtypes=("float16",),
    sample=(4, 32),
)
