from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="copy_through",
    inputs=(Input("x", "N"),),
    outputs=(Output("y", "N", moved=True),),
    dtypes=("int8", "float32"),
    sample=(4096,),
    separable=("N",),
    include_dirs=("../../../../../experimental/mc2/window_common",),
)
