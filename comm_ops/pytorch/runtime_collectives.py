"""Plain collectives of CPU tensors on our runtime, which take microseconds within a host.

The runtime only moves the data. torch adds it up, with vector code for every dtype.
"""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributed import ProcessGroup
from torch.nn.functional import pad

from comm_ops.devices.communicator import SHARED_MEMORY, Communicator
from comm_ops.pytorch.connection import Connection, connection_of

# HcclDataType, which the ranks compare. Other dtypes move as bytes.
_HCCL_TYPES = {
    torch.uint8: 7,
    torch.int32: 2,
    torch.int64: 5,
    torch.float16: 3,
    torch.float32: 4,
    torch.float64: 10,
    torch.bfloat16: 11,
}
# torch sums fewer elements on one thread, so all ranks get the same bits.
_FEW_ELEMENTS = 1 << 15


def shares_memory(group: ProcessGroup) -> bool:
    """Collective the first time."""
    return connected(connection_of(group)).transport == SHARED_MEMORY


def all_gather(tensor: Tensor, group: ProcessGroup) -> Tensor:
    gathered = tensor.new_empty(group.size() * tensor.size(0), *tensor.shape[1:])
    block = _counted(tensor, tensor.numel())
    _call(group, "a collective", "HcclAllGather", tensor.data_ptr(), gathered.data_ptr(), *block)
    return gathered


def all_to_all(tensor: Tensor, group: ProcessGroup) -> Tensor:
    received = tensor.new_empty(tensor.shape)
    block = _counted(tensor, tensor.numel() // group.size())
    sides = (tensor.data_ptr(), *block, received.data_ptr(), *block)
    _call(group, "a collective", "HcclAlltoAll", *sides)
    return received


def reduce_scatter(tensor: Tensor, group: ProcessGroup) -> Tensor:
    blocks = (group.size(), tensor.size(0) // group.size())
    return _sum(all_to_all(tensor, group).unflatten(0, blocks))


def all_reduce(tensor: Tensor, group: ProcessGroup) -> Tensor:
    size, count = group.size(), tensor.numel()
    if size <= 2 or size * count < _FEW_ELEMENTS:
        return _sum(all_gather(tensor[None], group))
    padded = pad(tensor.view(-1), (0, -count % size)) if count % size else tensor.view(-1)
    total = all_gather(reduce_scatter(padded, group), group)
    return total.resize_(tensor.shape)


def gather_numbers(group: ProcessGroup, mine: Sequence[int], what: str) -> list[int]:
    """Every rank's numbers, joined. This one works between hosts too."""
    sent, received = (ctypes.c_int64 * len(mine))(), (ctypes.c_int64 * (len(mine) * group.size()))()
    sent[:] = [*mine]
    _call(group, what, "HcclAllGather", sent, received, len(mine), _HCCL_TYPES[torch.int64])
    return received[:]


def _sum(parts: Tensor) -> Tensor:
    return parts[0] + parts[1] if len(parts) == 2 else parts.sum(0, dtype=parts.dtype)


def _counted(tensor: Tensor, count: int) -> tuple[int, int]:
    if tensor.dtype in _HCCL_TYPES:
        return count, _HCCL_TYPES[tensor.dtype]
    return count * tensor.itemsize, _HCCL_TYPES[torch.uint8]


def connected(connection: Connection) -> Communicator:
    """This may be the process's first call, and connecting needs a device."""
    connection.require_usable()
    connection.device("cpu")
    communicator = connection.communicator()
    assert communicator is not None
    return communicator


def _call(group: ProcessGroup, what: str, function: str, *arguments: object) -> None:
    connection = connection_of(group)
    handle, device = connected(connection).handle, connection.device("cpu")
    with connection.turn():
        code = getattr(device.acl, function)(*arguments, handle, device.stream)
        device.check(f"{what}'s {function}", code)
