from comm_ops.declaration import GROUP, RANK_ID, Attribute, Input, Operator, Output, Scenario

OPERATOR = Operator(
    name="spread",
    summary="every rank's masked rows, scaled by column, in a buffer of `capacity` rows a rank",
    inputs=(
        Input("x", "M, N"),
        Input("mask", "M", or_shape="M, N", dtype="bool", optional=True),
    ),
    attributes=(
        Attribute("capacity", 0, choose=lambda by_rank: max(sizes["M"] for sizes in by_rank)),
        Attribute("widen", False),
        Attribute("factors", (1.0, 2.0)),
    ),
    scalars=(GROUP, RANK_ID),
    outputs=(
        Output("y", "Rows, N", longer=True),
        Output("note", "2*Rows", dtype="int32", longer=True, opaque=True),
    ),
    dtype_rows=({"x": "float32", "widen": False}, {"x": "float32", "y": "float64", "widen": True}),
    sizes={"C": "capacity", "Rows": lambda R, C: R * C},
    per_rank=("M", "mask"),
    requires=lambda M, C: f"capacity must be at least {M}" if M > C else None,
    sample=(3, 4),
    scenarios=lambda R: [
        Scenario(shape=(3, 4), gate=True),
        Scenario(shape=(5, 3), uneven=True, attributes={"widen": True, "factors": (0.5,)}),
        Scenario(shape=(3, 4), given=("mask",)),
        Scenario(shape=(3, 4), given=("mask",), other_shape=("mask",)),
    ],
)
