"""Plain collectives for gradient.py files and layers. They can be compiled and differentiated.

All work along axis 0, and take a process group or its name.

Autograd skips a call whose outputs a rank did not use, so the collectives of different calls could
meet. The ranks therefore first compare which call they are differentiating.
"""

import enum
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ProcessGroup

from comm_ops.control.progress import PeerError
from comm_ops.pytorch import runtime_collectives
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.groups import member_group, name_of
from comm_ops.pytorch.runtime_collectives import gather_numbers
from comm_ops.pytorch.tensor_kinds import is_rehearsal, require_storage

_ours = torch.ops.comm_ops_collectives
_functional = torch.ops._c10d_functional
_NO_CALL = 0
# Megatron's two that communicate in the forward pass, and what they do there.
_FORWARD = {"reduce_from_group": "all_reduce", "gather_from_group": "all_gather"}


class GroupName(str):
    """The `group_name` that a derivative is given. It knows the number of the original call."""

    origin: Tensor | None = None


class Way(enum.IntEnum):
    """How a gradient crosses the group. A later way can stand in for an earlier one."""

    SKIPPED = 0
    FUSED = 1
    PLAIN = 2


def all_gather(tensor: Tensor, group_name: str) -> Tensor:
    """Every rank's tensor, joined."""
    return _ours.all_gather(tensor, *_name_and_origin(group_name))


def all_reduce(tensor: Tensor, group_name: str) -> Tensor:
    return _ours.all_reduce(tensor, *_name_and_origin(group_name))


def reduce_scatter(tensor: Tensor, group_name: str) -> Tensor:
    """This rank's row block of the sum."""
    return _ours.reduce_scatter(tensor, *_name_and_origin(group_name))


def all_to_all(
    tensor: Tensor, group_name: str, sent: Sequence[int] = (), received: Sequence[int] = ()
) -> Tensor:
    """The rows that each rank has for this one, joined. Counts are by peer; none means equal."""
    return _ours.all_to_all(tensor, *_name_and_origin(group_name), sent, received)


def copy_to_group(tensor: Tensor, group_name: str) -> Tensor:
    """Where a replicated tensor enters split work: the identity, with an all-reduce backward."""
    if not torch.is_grad_enabled():
        return tensor
    return _ours.copy_to_group(tensor, *_name_and_origin(group_name))


def reduce_from_group(tensor: Tensor, group_name: str) -> Tensor:
    """An all-reduce whose result counts once: its backward is the identity."""
    return _ours.reduce_from_group(tensor, *_name_and_origin(group_name))


def scatter_to_group(tensor: Tensor, group_name: str) -> Tensor:
    """This rank's row block of a replicated tensor, with an all-gather backward."""
    return _ours.scatter_to_group(tensor, *_name_and_origin(group_name))


def gather_from_group(tensor: Tensor, group_name: str) -> Tensor:
    """An all-gather whose result counts once: its backward takes this rank's row block."""
    return _ours.gather_from_group(tensor, *_name_and_origin(group_name))


def all_reduce_gradient(d_sum: Tensor, group_name: str, all_reduce_backward: str) -> Tensor:
    """The gradient of this rank's term of an all-reduce."""
    return (all_reduce if all_reduce_backward == "sum" else copy_to_group)(d_sum, group_name)


def all_reduce_tangent(t_term: Tensor, group_name: str, all_reduce_backward: str) -> Tensor:
    return (all_reduce if all_reduce_backward == "sum" else reduce_from_group)(t_term, group_name)


def require_same_call(group_name: str) -> None:
    """For a derivative on CPU tensors that does not start with one of the collectives above."""
    _ours.same_call(*_name_and_origin(group_name))


def agreed_way(
    group_name: str, device: torch.device, *, needed: bool, fusable: bool = False
) -> Way:
    """The first way that serves all ranks. On a card they are not asked, and must be alike.

    A graph cannot follow its peers, so it takes the way that any of them can follow.
    """
    way = Way.SKIPPED if not needed else Way.FUSED if fusable else Way.PLAIN
    if device.type != "cpu":
        return way
    name, origin = _name_and_origin(group_name)
    if is_rehearsal() or not (origin is None or type(origin) is Tensor):
        way = Way.PLAIN if needed else Way.SKIPPED
        _ours.same_call(name, origin, way.value)
    else:
        way = _agree(member_group(name), origin, way, can_follow=True)
    if isinstance(group_name, GroupName):
        # The collectives that follow need not compare it again.
        group_name.origin = None
    return way


def _name_and_origin(group: Any) -> tuple[str, Tensor | None]:
    if type(group) is GroupName:
        return str(group), group.origin
    if isinstance(group, str):
        return group, None
    if torch.compiler.is_dynamo_compiling():
        return name_of(group), None
    return member_group(group).group_name, None


def real(
    name: str, tensor: Tensor, group_name: str, origin: Tensor | None = None, *counts: Sequence[int]
) -> Tensor:
    group, name = member_group(group_name), _FORWARD.get(name, name)
    _shape_after(name, tensor, group.size(), counts)
    if name in ("copy_to_group", "scatter_to_group"):
        mine = (
            tensor if name == "copy_to_group" else tensor.tensor_split(group.size())[group.rank()]
        )
        return mine.clone(memory_format=torch.contiguous_format)
    require_storage("tensor", tensor)
    tensor = tensor.contiguous()
    if not tensor.is_cpu:
        return _through_torch(name, tensor, group, counts)
    if any(counts) or not runtime_collectives.shares_memory(group):
        # A peer that is in another call could not tell torch's collective so.
        _agree(group, origin)
        return _through_torch(name, tensor, group, counts)
    if origin is not None:
        _agree(group, origin)
    return getattr(runtime_collectives, name)(tensor, group)


def _through_torch(
    name: str, tensor: Tensor, group: ProcessGroup, counts: Sequence[Sequence[int]]
) -> Tensor:
    size = group.size()
    if name == "all_gather":
        pending = _functional.all_gather_into_tensor(tensor, size, group.group_name)
    elif name == "all_reduce":
        pending = _functional.all_reduce(tensor, "sum", group.group_name)
    elif name == "reduce_scatter":
        pending = _functional.reduce_scatter_tensor(tensor, "sum", size, group.group_name)
    else:
        sent, received = (each or [tensor.size(0) // size] * size for each in counts)
        pending = _functional.all_to_all_single(tensor, received, sent, group.group_name)
    return _functional.wait_tensor(pending)


def fake(
    name: str, tensor: Tensor, group_name: str, origin: Tensor | None = None, *counts: Sequence[int]
) -> Tensor:
    size = member_group(group_name).size()
    return tensor.new_empty(_shape_after(_FORWARD.get(name, name), tensor, size, counts))


def _shape_after(
    name: str, tensor: Tensor, size: int, counts: Sequence[Sequence[int]]
) -> Sequence[int]:
    if name in ("all_reduce", "copy_to_group"):
        return tensor.shape
    if not tensor.dim():
        raise ValueError(f"{name} works along axis 0, but the tensor has no axes: unsqueeze it")
    rows, *rest = tensor.shape
    if name == "all_gather":
        return rows * size, *rest
    if any(counts):
        return sum(counts[1]), *rest
    if rows % size:
        raise ValueError(
            f"{name}: axis 0 of the tensor has length {rows}, but must be a multiple of the "
            f"{size} ranks"
        )
    return rows if name == "all_to_all" else rows // size, *rest


def last_call(group_name: str) -> Tensor:
    """The number of the call just made. It is a tensor, so that a compiled graph can keep it."""
    return torch.scalar_tensor(
        connection_of(group_name).calls_made, dtype=torch.int64, device="cpu"
    )


def origin_of_last_call(group_name: str) -> Tensor:
    seen_by_torch = torch._C._len_torch_dispatch_stack()
    return (_ours.last_call if seen_by_torch else last_call)(group_name)


def same_call(group_name: str, origin: Tensor | None = None, way: int = Way.SKIPPED) -> Tensor:
    _agree(member_group(group_name), origin, Way(way))
    return torch.empty(0, device="cpu")


def _agree(
    group: ProcessGroup, origin: Tensor | None, way: Way = Way.SKIPPED, *, can_follow: bool = False
) -> Way:
    if group.size() == 1:
        return way
    mine = [_NO_CALL if origin is None else int(origin), way, can_follow]
    try:
        numbers = gather_numbers(group, mine, "a derivative")
    except PeerError as error:
        error.args = (f"{error} (all ranks must differentiate the same calls)",)
        raise
    origins, ways, followers = numbers[::3], numbers[1::3], numbers[2::3]
    if len(set(origins)) > 1 or len(set(ways)) > 1:
        _refuse_disagreement(group, origins, ways, followers)
    return Way(max(ways))


def _refuse_disagreement(
    group: ProcessGroup, origins: Sequence[int], ways: Sequence[int], followers: Sequence[int]
) -> None:
    ranks = torch.distributed.get_process_group_ranks(group)
    if len(set(origins)) > 1:
        told = "; ".join(
            f"rank {rank} has call {call}" for rank, call in zip(ranks, origins, strict=True)
        )
        raise PeerError(
            f"ranks disagree about the call that they differentiate: {told}. The loss of every "
            "rank must depend on the same calls",
            ranks,
        )
    by_rank = zip(ranks, ways, followers, strict=True)
    if stuck := [rank for rank, way, follows in by_rank if way < max(ways) and not follows]:
        raise PeerError(
            f"ranks disagree about the inputs that need a gradient: the compiled graph of rank "
            f"{stuck[0]} sends none, but a peer needs one. Set requires_grad alike on all ranks",
            stuck,
        )
