"""NPU tensors: aclnn on torch_npu's stream, over the process group's hccl communicator.

Written from torch_npu's sources. It has not run on a card.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.abi.arguments import NO_COMMUNICATOR, Arguments, GroupArgument, TensorArgument
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import DeviceError
from comm_ops.pytorch.launchers import Lists, describe, packed


def launch_on_npu(
    library: OperatorLibrary,
    group: dist.ProcessGroup | None,
    tensors: Mapping[str, torch.Tensor],
    attributes: Mapping[str, Any],
    lists: Lists | None = None,
    other_groups: Sequence[dist.ProcessGroup | None] = (),
    device: torch.device | None = None,
) -> None:
    """Queue the operator behind torch's own work. Like that work, it does not synchronise."""
    npu = torch.npu  # type: ignore[attr-defined]
    device = device or next(iter(tensors.values())).device
    # The current device selects both the communicator and the stream.
    with npu.device(device):
        groups = [
            _group_argument(each, device, library.operator.takes_rank)
            for each in (group, *other_groups)
        ]
        described = {name: _in_storage(tensor) for name, tensor in tensors.items()}
        values = {**packed(described, lists), **attributes}
        arguments = Arguments(
            library.acl, library.binding, values, groups if group else [NO_COMMUNICATOR]
        )
        try:
            workspace_size, executor = library.stage_one(arguments)
            # torch's allocator reuses this only for later work on the same stream.
            workspace = torch.empty(workspace_size, dtype=torch.uint8, device=device)
            # Reading the handle drains torch_npu's task queue, so it follows the last torch call.
            stream = npu.current_stream().npu_stream
            code = library.second(workspace.data_ptr() or None, workspace_size, executor, stream)
        finally:
            arguments.release()
    if code:
        raise DeviceError(library.operator.aclnn_name, code, library.acl.recent_error())


def _group_argument(
    group: dist.ProcessGroup | None, device: torch.device, takes_rank: bool
) -> GroupArgument:
    if group is None:
        return GroupArgument()
    rank = group.rank() if takes_rank else 0
    return GroupArgument(_communicator_name(group, device), group.size(), rank)


def _communicator_name(group: dist.ProcessGroup, device: torch.device) -> str:
    try:
        hccl: Any = group._get_backend(device)
        name_of = hccl.get_hccl_comm_name
    except (RuntimeError, AttributeError):
        raise ValueError("group must have the hccl backend for NPU tensors") from None
    return name_of(dist.get_rank())


def _in_storage(tensor: torch.Tensor) -> TensorArgument:
    """CANN wants an aligned address, which a view's storage has and the view may not."""
    return describe(tensor, tensor.untyped_storage().data_ptr(), int(tensor.storage_offset()))
