from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="int_product",
    summary="an int8 matmul, and the same saturated to int16",
    inputs=(Input("a", "M, K"), Input("b", "K, N")),
    outputs=(
        Output("c", "M, N", dtype="int32", terms="K"),
        Output("short", "M, N", dtype="int16", terms="K"),
    ),
    dtypes=("int8",),
    shape="M, K, N",
    sample=(8, 1024, 8),
)
