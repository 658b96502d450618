from comm_ops.declaration import Attribute, Input, Operator, Output, Scalar

OPERATOR = Operator(
    name="echo",
    summary="writes what reached its kernel from the call, the tiling and the build",
    inputs=(Input("x", "M, N"), Input("skipped", "N", optional=True), Input("last", "N")),
    attributes=(Attribute("key", 0), Attribute("scale", 1.0), Attribute("flag", False)),
    scalars=(Scalar("word", "abc"), Scalar("axes", None)),
    outputs=(Output("seen", "32", dtype="float32"),),
    dtypes=("float32", "int16"),
    sample=(2, 3),
)
