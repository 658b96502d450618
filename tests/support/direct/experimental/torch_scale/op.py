import os

from comm_ops.declaration import Attribute, Input, Limits, Operator, Output, TorchOp

OPERATOR = Operator(
    name="torch_scale",
    inputs=(Input("x", "M, N", aclnn=("self",)),),
    attributes=(Attribute("factor", 2.0, between=(0, 8), samples=(0.5,)),),
    outputs=(Output("y", "M, N"),),
    dtypes=("float32",),
    sample=(7, 513),
    limits={"all": Limits(sizes={"M": (1, 64), "N": (1, 1024)})},
    sources="../../sources",
    macros=("OWN_OPS=own",),
    direct=TorchOp(
        "torch_scale.asc",
        os.environ.get("TORCH_OP", "own::scale"),
        arguments={"fault": int(os.environ.get("FAULT", 0))},
    ),
)
