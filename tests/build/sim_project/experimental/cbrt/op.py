from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="cbrt",
    summary="each core reports how it was compiled; the name is also the C library's",
    inputs=(Input("x", "N"),),
    outputs=(Output("seen", "3, 16", dtype="int32"),),
    attributes=(Attribute("task_type", 7),),
    dtypes=("float32", "float16"),
    sample=(1,),
)
