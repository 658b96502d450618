from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="positives",
    summary="an output whose shape is computed, and one that has an initial value",
    inputs=(Input("x", "M"),),
    attributes=(Attribute("fills", True), Attribute("extra", 0)),
    outputs=(Output("kept", "M", moved=True), Output("marks", "M", moved=True)),
    dtypes=("float32", "int32"),
    sample=(7,),
)
