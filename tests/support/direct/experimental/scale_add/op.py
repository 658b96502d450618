import os

from comm_ops.declaration import Attribute, HostFunction, Input, Limits, Operator, Output

OPERATOR = Operator(
    name="scale_add",
    inputs=(Input("x", "M, N"), Input("b", "M, N", optional=True)),
    attributes=(Attribute("factor", 2.0, between=(0, 8), samples=(0.5,)),),
    outputs=(Output("y", "M, N", terms="2", roundings=2),),
    dtypes=("float16", "float32"),
    sample=(7, 513),
    limits={"all": Limits(sizes={"M": (1, 64), "N": (1, 1024)})},
    sources="../../sources",
    direct=HostFunction(
        "functions.asc",
        "scale_add",
        arguments={"totalLength": "M*N", "blockDim": 3, "fault": int(os.environ.get("FAULT", 0))},
        workspace_bytes=lambda M, N, dtype: M * N * (2 if dtype == "float16" else 4),
    ),
)
