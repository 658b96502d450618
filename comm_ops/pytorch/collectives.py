"""Plain collectives for gradient.py files. They can be compiled and differentiated again.

Autograd skips a call whose outputs a rank did not use, so the collectives of different calls could
meet. The ranks therefore first compare which call they are differentiating.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from comm_ops.control.progress import PeerError
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.groups import member_group

_ours = torch.ops.comm_ops_collectives
_functional = torch.ops._c10d_functional
_HCCL_INT64 = 5
_NO_CALL = 0


class GroupName(str):
    """The `group_name` that a derivative is given. It knows the number of the original call."""

    origin: torch.Tensor | None = None


def all_gather(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    """Every rank's tensor, joined along axis 0."""
    return _ours.all_gather(tensor, *_name_and_origin(group_name))


def all_reduce(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    return _ours.all_reduce(tensor, *_name_and_origin(group_name))


def reduce_scatter(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    """This rank's row block of the sum."""
    return _ours.reduce_scatter(tensor, *_name_and_origin(group_name))


def require_same_call(group_name: str) -> None:
    """For a derivative on CPU tensors that does not start with one of the collectives above."""
    _ours.same_call(*_name_and_origin(group_name))


def _name_and_origin(group: Any) -> tuple[str, torch.Tensor | None]:
    name = str(group) if isinstance(group, str) else member_group(group).group_name
    return name, getattr(group, "origin", None)


def real(
    name: str, tensor: torch.Tensor, group_name: str, origin: torch.Tensor | None = None
) -> torch.Tensor:
    group = member_group(group_name)
    tensor, size = tensor.contiguous(), group.size()
    if tensor.is_cpu:
        _agree(group, origin)
    if name == "all_gather":
        pending = _functional.all_gather_into_tensor(tensor, size, group.group_name)
    elif name == "all_reduce":
        pending = _functional.all_reduce(tensor, "sum", group.group_name)
    else:
        pending = _functional.reduce_scatter_tensor(tensor, "sum", size, group.group_name)
    return _functional.wait_tensor(pending)


def fake(
    name: str, tensor: torch.Tensor, group_name: str, origin: torch.Tensor | None = None
) -> torch.Tensor:
    if name == "all_reduce":
        return tensor.new_empty(tensor.shape)
    rows, size = tensor.size(0), member_group(group_name).size()
    return tensor.new_empty(
        rows * size if name == "all_gather" else rows // size, *tensor.shape[1:]
    )


def last_call(group_name: str) -> torch.Tensor:
    """The number of the call just made. It is a tensor, so that a compiled graph can keep it."""
    return torch.scalar_tensor(
        connection_of(group_name).calls_made, dtype=torch.int64, device="cpu"
    )


def same_call(group_name: str, origin: torch.Tensor | None = None) -> torch.Tensor:
    _agree(member_group(group_name), origin)
    return torch.empty(0, device="cpu")


def gather_numbers(
    group: torch.distributed.ProcessGroup, mine: Sequence[int], what: str
) -> list[int]:
    """Every rank's numbers, joined. It goes through our runtime, so it takes microseconds."""
    connection = connection_of(group)
    sent, received = (ctypes.c_int64 * len(mine))(), (ctypes.c_int64 * (len(mine) * group.size()))()
    sent[:] = [*mine]
    # This may be the process's first call, and connecting needs a device.
    connection.require_usable()
    device = connection.device("cpu")
    with connection.turn():
        communicator = connection.communicator()
        assert communicator is not None
        arguments = (sent, received, len(mine), _HCCL_INT64, communicator.handle, device.stream)
        device.check(f"{what}'s HcclAllGather", device.acl.HcclAllGather(*arguments))
    return received[:]


def _agree(group: torch.distributed.ProcessGroup, origin: torch.Tensor | None) -> None:
    if group.size() == 1:
        return
    try:
        origins = gather_numbers(
            group, [_NO_CALL if origin is None else int(origin)], "a derivative"
        )
    except PeerError as error:
        error.args = (f"{error} (all ranks must differentiate the same calls)",)
        raise
    if len(set(origins)) > 1:
        by_rank = dict(zip(torch.distributed.get_process_group_ranks(group), origins, strict=True))
        told = "; ".join(f"rank {rank} has call {call}" for rank, call in by_rank.items())
        raise PeerError(
            f"ranks disagree about the call that they differentiate: {told}. The loss of every "
            "rank must depend on the same calls",
            by_rank,
        )
