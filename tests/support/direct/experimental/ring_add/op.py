import os

from comm_ops.declaration import HostFunction, Input, Limits, Operator, Output

OPERATOR = Operator(
    name="ring_add",
    inputs=(Input("x", "N"),),
    outputs=(Output("y", "N", terms="2"),),
    dtypes=("float32",),
    sample=(5000,),
    limits={"all": Limits(sizes={"N": (1, 2**14)})},
    sources="../../sources",
    direct=HostFunction(
        "ring.asc",
        os.environ.get("FUNCTION", "ring_add"),
        arguments={"fault": int(os.environ.get("FAULT", 0))},
        symmetric_bytes=2**16,
    ),
)
