from comm_ops.declaration import Attribute, Operator

OPERATOR = Operator(
    name="bare",
    summary="no input and no output",
    attributes=(Attribute("trap", False),),
)
