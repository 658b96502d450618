from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="straying_add",
    inputs=(Input("a", "M, N"), Input("b", "M, N")),
    outputs=(Output("c", "M, N", terms="2"),),
    dtypes=("float32", "int8"),
    sample=(5, 19),
)
