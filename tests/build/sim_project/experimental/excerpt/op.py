from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="excerpt",
    summary="inputs that are passed by value, and tiling that reads them",
    inputs=(
        Input("x", "5*M"),
        Input("start", "1", dtype="int64"),
        Input("scale", "1"),
        Input("shifts", "2"),
        Input("backwards", "1", dtype="int32"),
        Input("unused", "1", optional=True),
    ),
    attributes=(Attribute("peeks", False),),
    outputs=(Output("y", "M", terms="2", roundings=2),),
    dtypes=("float32",),
    sample=(5,),
)
