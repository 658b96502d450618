from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="wrapped",
    summary="a hand-written op_api over a template kernel; y = (mode + 0.5, whether it is large)",
    inputs=(Input("x", "N"),),
    attributes=(Attribute("half_mode", 1),),
    outputs=(Output("y", "N"),),
    dtypes=("float32",),
    sample=(2,),
)
