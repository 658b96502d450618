from comm_ops.declaration import GROUP, Attribute, Operator, Output

OPERATOR = Operator(
    name="count_from",
    summary="no input: the numbers from this rank's",
    attributes=(Attribute("length", 0),),
    scalars=(GROUP,),
    outputs=(Output("y", "N", dtype="int32"),),
    sizes={"N": "length"},
    dtypes=("int32",),
    sample=(20,),
)
