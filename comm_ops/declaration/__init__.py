"""What an operator is: its tensors, attributes, shape rules and limits. `op.py` imports this."""

from comm_ops.declaration.catalog import find_operator, list_operators
from comm_ops.declaration.limits import Limits
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import GROUP, RANK_SIZE, Attribute, Input, Output, Scalar

__all__ = [
    "GROUP",
    "RANK_SIZE",
    "Attribute",
    "Input",
    "Limits",
    "Operator",
    "Output",
    "Scalar",
    "find_operator",
    "list_operators",
]
