from comm_ops.declaration import Attribute, Input, Operator, Output, Scenario

OPERATOR = Operator(
    name="accumulate",
    summary="weighs each tensor of a list, and adds its first row to a total in place",
    inputs=(Input("xs", "Rows, N", count="L"), Input("total", "N")),
    attributes=(Attribute("weights", (2, 3)),),
    outputs=(
        Output("ys", "Rows, N", count="L"),
        Output("new_total", "N", overwrites="total", terms="2*L"),
    ),
    shape="L, N",
    sizes={"Rows": lambda index: index + 1},
    dtypes=("float32",),
    sample=(3, 4),
    scenarios=lambda R: [
        Scenario(shape=(3, 4), gate=True),
        Scenario(shape=(1, 9), attributes={"weights": (-1,)}),
    ],
)
