from comm_ops.declaration import Input, Operator, Output, TorchOp

OPERATOR = Operator(
    name="torch_ring",
    inputs=(Input("total", "N"), Input("parts", "N", count=2)),
    outputs=(Output("new_total", "N", overwrites="total"), Output("sums", "N", count=2, terms="2")),
    dtypes=("float32",),
    sample=(3000,),
    sources="../../sources",
    macros=("OWN_OPS=own",),
    direct=TorchOp("torch_scale.asc", "own::ring_step", symmetric_bytes=2**20),
)
