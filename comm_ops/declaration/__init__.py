"""What an operator is: its tensors, attributes, shape rules and limits. `op.py` imports this."""

from comm_ops.declaration.catalog import find_operator, list_operators
from comm_ops.declaration.direct import HostFunction, TorchOp
from comm_ops.declaration.groups import Group
from comm_ops.declaration.limits import Limits
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import (
    GROUP,
    RANK_ID,
    RANK_SIZE,
    Attribute,
    FromCommunicator,
    Input,
    Output,
    Scalar,
)
from comm_ops.declaration.scenarios import Scenario

__all__ = [
    "GROUP",
    "RANK_ID",
    "RANK_SIZE",
    "Attribute",
    "FromCommunicator",
    "Group",
    "HostFunction",
    "Input",
    "Limits",
    "Operator",
    "Output",
    "Scalar",
    "Scenario",
    "TorchOp",
    "find_operator",
    "list_operators",
]
