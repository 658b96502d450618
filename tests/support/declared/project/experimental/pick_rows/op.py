from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="pick_rows",
    summary="the weighted rows that are picked and kept, in any order, with their numbers",
    inputs=(
        Input("table", "M, N"),
        Input("picks", "M", dtype="int32"),
        Input("keep", "M", dtype="bool"),
        Input("weights", "M", dtype="float32"),
    ),
    outputs=(
        Output("rows", "M, N"),
        Output("numbers", "M", dtype="int32", moved=True),
        Output("scratch", "N", dtype="uint8", opaque=True),
    ),
    params={"keeping": ("most", "all", "none")},
    dtypes=("float16",),
    sample=(40, 24),
)
