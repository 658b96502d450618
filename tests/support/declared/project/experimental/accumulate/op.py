from comm_ops.declaration import Attribute, Input, Operator, Output

OPERATOR = Operator(
    name="accumulate",
    summary="adds the first row of each tensor of a list to a total in place, and negates the list",
    inputs=(Input("parts", "Rows, N", count="L"), Input("total", "N")),
    attributes=(Attribute("length", 2, samples=(1, 3)),),
    outputs=(
        Output("negated", "Rows, N", count="L"),
        Output("new_total", "N", overwrites="total", terms="Terms"),
    ),
    sizes={"L": "length", "Rows": lambda index: 2 + index, "Terms": lambda L: L + 1},
    shape="N",
    dtypes=("float32",),
    sample=(33,),
)
