from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="quantise",
    summary="each row over its own scale, in a narrow dtype",
    inputs=(Input("x", "M, N"),),
    attributes=(Attribute("largest", 127),),
    outputs=(Output("y", "M, N"), Output("scale", "M", dtype="float32")),
    dtype_rows=(
        {"x": "float16", "y": "int8", "largest": 127},
        {"x": "float16", "y": "int4", "largest": 7},
        {"x": "float16", "y": "float8_e4m3fn", "largest": 448},
        {"x": "float16", "y": "float8_e5m2", "largest": 448},
    ),
    sample=(64, 256),
)
