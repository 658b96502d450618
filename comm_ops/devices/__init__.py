"""One device layer over the C ABI: the code that drives `cpu` and `sim` is what drives a card."""

from comm_ops.abi.arguments import TensorArgument
from comm_ops.devices.communicator import Communicator, CommunicatorFault, runtime_facts
from comm_ops.devices.device import Device, open_device
from comm_ops.devices.memory import Buffer
from comm_ops.devices.operator import AclnnOperator, StagedCall
from comm_ops.devices.selection import choose_card, choose_device, choose_soc

__all__ = [
    "AclnnOperator",
    "Buffer",
    "Communicator",
    "CommunicatorFault",
    "Device",
    "StagedCall",
    "TensorArgument",
    "choose_card",
    "choose_device",
    "choose_soc",
    "open_device",
    "runtime_facts",
]
