from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="weigh",
    summary="a list in, a list out, and a tensor in place",
    inputs=(Input("xs", "M, N", count=3), Input("rows", "3")),
    attributes=(Attribute("weights", (1, 2, 3)),),
    outputs=(
        Output("ys", "M, N", count=3),
        Output("rows_after", "3", overwrites="rows", aclnn=("rowsRef",)),
    ),
    dtypes=("float32",),
    sample=(2, 3),
)
