from comm_ops.declaration import GROUP, RANK_ID, Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="gather_uneven",
    summary="all ranks' rows, however many each has, times its own factor and plus its own bias",
    inputs=(Input("x", "M, N"), Input("bias", "N", or_shape="M, N", optional=True)),
    attributes=(
        Attribute("counts", (), choose=lambda by_rank: [sizes["M"] for sizes in by_rank]),
        Attribute("factor", 1, samples=(2, 4)),
    ),
    scalars=(GROUP, RANK_ID),
    outputs=(Output("y", "T, N", terms="2", shared=True),),
    sizes={"T": lambda counts: sum(counts)},
    per_rank=("M", "factor", "bias"),
    dtypes=("float32",),
    sample=(6, 10),
)
