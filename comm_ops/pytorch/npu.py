"""NPU tensors: aclnn on torch_npu's stream, over the process group's hccl communicator.

Written from torch_npu's sources. It has not run on a card.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.abi.arguments import NO_COMMUNICATOR, Arguments, GroupArgument, TensorArgument
from comm_ops.control.network import host_identity
from comm_ops.declaration.shapes import Shape
from comm_ops.declaration.socs import soc_of_model
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import DeviceError
from comm_ops.pytorch.launchers import Lists, Tensors, describe, packed
from comm_ops.pytorch.leading_axes import folded
from comm_ops.pytorch.size_checks import varying_attributes

# NCHW, NHWC, ND and NCDHW: the formats whose memory is as their strides say.
_PLAIN_FORMATS = (0, 1, 2, 30)
_HOST_COUNTS: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()


class NpuLauncher:
    """Queues an operator behind torch's own work. Like that work, it does not synchronise.

    Each launch has both stages and new descriptors. CANN promises a repeatable executor for AI Core
    and AI CPU work only, none of its MC2 operators uses one, and some change a descriptor in
    stage one. Each launch also asks for the formats, the stream and the communicator: torch_npu can
    change any of them behind the same objects.
    """

    def __init__(
        self,
        library: OperatorLibrary,
        groups: Sequence[dist.ProcessGroup | None],
        device: torch.device,
        tensors: Mapping[str, torch.Tensor],
        attributes: Mapping[str, Any],
        lists: Lists | None = None,
    ) -> None:
        """`groups` has one for each of the operator's, or None for an empty one."""
        self._library, self._device = library, device
        self._attributes, self._lists = attributes, lists
        self._varying = [each.name for each in varying_attributes(library.operator)]
        # A remembered call must not keep its group alive.
        self._groups = [None if each is None else weakref.ref(each) for each in groups]
        described = {name: describe(tensor, 0) for name, tensor in tensors.items()}
        self._described = folded(library.operator, described, on_card=True)
        with torch.npu.device(device):  # type: ignore[attr-defined]
            for each in filter(None, groups):
                _refuse_several_hosts(library, each)

    def encode(self, given: Sequence[Any], new_shapes: Sequence[Shape]) -> dict[str, Any]:
        values = given[len(given) - len(self._varying) :]
        return dict(zip(self._varying, values, strict=True))

    def launch(self, tensors: Tensors, varying: Mapping[str, Any] | None = None) -> None:
        """With the values of the `varying` attributes, the tensors may have other lengths too."""
        npu, library, device = torch.npu, self._library, self._device  # type: ignore[attr-defined]
        by_name = dict(zip(self._described, tensors, strict=True))
        _refuse_private_formats(by_name)
        described = {
            name: _in_storage(each, by_name[name], resized=varying is not None)
            for name, each in self._described.items()
        }
        values = {**packed(described, self._lists), **self._attributes, **(varying or {})}
        # The current device selects both the communicator and the stream.
        with npu.device(device):
            groups = [_group_argument(e, device, library.operator.takes_rank) for e in self._groups]
            arguments = Arguments(library.acl, library.binding, values, groups or [NO_COMMUNICATOR])
            try:
                size, executor = library.stage_one(arguments)
                # torch's allocator reuses this only for later work on the same stream.
                workspace = torch.empty(size, dtype=torch.uint8, device=device)
                # Reading the handle drains torch_npu's task queue, so it follows all torch calls.
                stream = npu.current_stream().npu_stream
                code = library.second(workspace.data_ptr() or None, size, executor, stream)
            finally:
                arguments.release()
        if code:
            raise DeviceError(library.operator.aclnn_name, code, library.acl.recent_error())


def _refuse_private_formats(tensors: Mapping[str, torch.Tensor]) -> None:
    """Such a tensor claims to be contiguous. Casting it here would copy a weight in every call."""
    import torch_npu

    for name, tensor in tensors.items():
        if (storage_format := torch_npu.get_npu_format(tensor)) not in _PLAIN_FORMATS:
            raise ValueError(
                f"{name} is stored in the private NPU format {storage_format!s}, which would be "
                f"read as ND: cast it once with torch_npu.npu_format_cast({name}, 2)"
            )


def _refuse_several_hosts(library: OperatorLibrary, group: dist.ProcessGroup) -> None:
    operator, ranks = library.operator, group.size()
    if ranks == 1 or _HOST_COUNTS.get(group) == 1:
        return
    soc = soc_of_model((library.acl.aclrtGetSocName() or b"").decode())
    matters = any(each.needs_one_host(ranks) for each in operator.limits_on("npu", soc))
    if matters and (reason := operator.excludes_hosts("npu", soc, ranks, host_count(group))):
        raise ValueError(f"group: {reason}")


def host_count(group: dist.ProcessGroup) -> int:
    """Through the group's store: a collective would use windows that some operators need clean."""
    if group not in _HOST_COUNTS:
        store = dist.distributed_c10d._get_process_group_store(group)
        store.set(f"comm_ops/host/{group.rank()}", host_identity())
        hosts = {store.get(f"comm_ops/host/{rank}") for rank in range(group.size())}
        _HOST_COUNTS[group] = len(hosts)
    return _HOST_COUNTS[group]


def _group_argument(
    reference: Callable[[], dist.ProcessGroup | None] | None, device: torch.device, takes_rank: bool
) -> GroupArgument:
    if reference is None:
        return GroupArgument()
    if (group := reference()) is None or group not in dist.distributed_c10d._world.pg_map:
        raise RuntimeError("the group of this plan was destroyed")
    rank = group.rank() if takes_rank else 0
    return GroupArgument(_communicator_name(group, device), group.size(), rank)


def _communicator_name(group: dist.ProcessGroup, device: torch.device) -> str:
    try:
        hccl: Any = group._get_backend(device)
        name_of = hccl.get_hccl_comm_name
    except (RuntimeError, AttributeError):
        raise ValueError("group must have the hccl backend for NPU tensors") from None
    return name_of(dist.get_rank())


def _in_storage(view: TensorArgument, tensor: torch.Tensor, *, resized: bool) -> TensorArgument:
    """CANN wants an aligned address, which a view's storage has and the view may not."""
    address, offset = tensor.untyped_storage().data_ptr(), int(tensor.storage_offset())
    shape = tuple(tensor.shape) if resized else view.shape
    return TensorArgument(address, shape, view.dtype, view.strides, offset)
