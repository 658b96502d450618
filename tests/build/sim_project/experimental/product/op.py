from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="product",
    summary="c = a @ b + bias, through each way that the Matmul API offers",
    inputs=(
        Input("a", "M, K"),
        Input("b", "K, N"),
        Input("bias", "N", dtype="float32", optional=True),
    ),
    attributes=(
        Attribute("way", 0),
        Attribute("transpose_a", False),
        Attribute("transpose_b", False),
        Attribute("cores", 1),
        Attribute("base", -1),
    ),
    outputs=(Output("c", "M, N", dtype="float32"),),
    shape="M, K, N",
    sample=(16, 16, 16),
)
