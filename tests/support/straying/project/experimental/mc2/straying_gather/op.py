from comm_ops.declaration import GROUP, Input, Operator, Output

OPERATOR = Operator(
    name="straying_gather",
    inputs=(Input("x", "M, N"),),
    scalars=(GROUP,),
    outputs=(Output("y", "R*M, N", moved=True, shared=True),),
    dtypes=("float32",),
    collective="all_gather",
    sample=(5, 19),
)
