from comm_ops.declaration import Input, Operator, Output

OPERATOR = Operator(
    name="raw_bytes",
    summary="shows how a kernel sees a tensor of a narrow type",
    inputs=(Input("x", "N"),),
    outputs=(Output("y", "2*N", dtype="uint8"),),
    dtypes=("int4", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"),
    sample=(8,),
)
