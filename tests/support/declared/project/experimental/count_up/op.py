from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="count_up",
    dtypes=("uint16", "uint32", "uint64"),
    inputs=(Input("x", "N"), Input("calls", "1", dtype="float32", optional=True)),
    outputs=(
        Output("y", "N", moved=True),
        Output(
            "new_calls",
            "1",
            dtype="float32",
            overwrites="calls",
            optional=True,
            only_if=lambda calls: calls is not None,
        ),
    ),
    sample=(9,),
)
