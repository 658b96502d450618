"""When a call raises on this rank, its peers must not pair with this rank's next call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import TracebackType
from typing import Any

import torch
import torch.distributed as dist
from torch._guards import CompileContext
from torch.distributed.device_mesh import DeviceMesh
from torch.utils.checkpoint import _StopRecomputationError

from comm_ops.abi.library import PARAM_INVALID
from comm_ops.control.progress import PeerError
from comm_ops.declaration import Operator
from comm_ops.errors import DeviceError, ShapeError
from comm_ops.pytorch.connection import Connection, connection_of
from comm_ops.pytorch.groups import NotAMember, member_group
from comm_ops.pytorch.meeting import reason_of
from comm_ops.pytorch.tensor_kinds import dtensors_in, is_rehearsal
from comm_ops.pytorch.threads import THIS_THREAD

Audience = Callable[[], Iterable[Connection]]
"""Gives the connections of a call. It is asked only after a failure."""


def tell_peers(audience: Audience, error: BaseException, operator: Operator | None = None) -> None:
    """Ranks count their failed calls, so only the outermost layer of a call may tell."""
    if torch.compiler.is_dynamo_compiling():
        torch.compiler.disable(tell_peers)(audience, error, operator)
    elif not THIS_THREAD.in_call and _is_news(error):
        connections, reason = dict.fromkeys(audience()), reason_of(error)
        if operator is None or not _may_be_this_ranks_alone(operator, error):
            for connection in connections:
                connection.refuse(reason)
        elif any(connection.size > 1 for connection in connections):
            for connection in connections:
                connection.reject(operator.op_type, reason)
            error.args = (f"{error} (rank {dist.get_rank()} rejects this call)",)
            error.culprits = [dist.get_rank()]  # type: ignore[attr-defined]


class Telling:
    """Around one layer of a call. With no audience, it only silences the layers inside it."""

    def __init__(self, audience: Audience = tuple, operator: Operator | None = None) -> None:
        self._audience, self._operator = audience, operator
        self._is_inner = THIS_THREAD.in_call

    def __enter__(self) -> None:
        THIS_THREAD.in_call = True

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        THIS_THREAD.in_call = self._is_inner
        if error is not None:
            tell_peers(self._audience, error, self._operator)


def audience_of(
    positions: Mapping[str, int], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Audience:
    """From arguments that may fit no signature. `positions` are those of the group parameters."""
    return partial(_connections_meant, positions, arguments, keywords)


def _connections_meant(
    positions: Mapping[str, int], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> list[Connection]:
    if not positions or not dist.is_initialized():
        return []
    first, *others = (
        keywords.get(name, arguments[index] if index < len(arguments) else None)
        for name, index in positions.items()
    )
    groups = [first, *(each for each in others if each is not None and not _is_blank(each))]
    given = (*arguments, *keywords.values())
    if first is None:
        # A group in the wrong place, or under a misspelt keyword, is still the one meant.
        astray = [each for each in given if isinstance(each, dist.ProcessGroup | DeviceMesh)]
        groups[0] = next((each for each in astray if all(each is not o for o in others)), None)
    if meshes := [each.device_mesh for each in dtensors_in(given)]:
        # For DTensors, their mesh takes the place of the default group.
        groups = [*meshes, *(each for each in groups if each is not None and not _is_blank(each))]
    return [connection_of(each) for group in groups for each in _groups_meant(group)]


def _is_blank(group: Any) -> bool:
    return isinstance(group, str) and not group


def _groups_meant(group: Any) -> list[dist.ProcessGroup]:
    try:
        return [member_group(group)]
    except NotAMember:
        return []  # Nobody waits for this rank in a group that it is not in, or that is gone.
    except (TypeError, ValueError):
        return list(dist.distributed_c10d._world.pg_map)


def _may_be_this_ranks_alone(operator: Operator, error: BaseException) -> bool:
    """Whether it is about sizes, in an operator whose ranks may differ in them.

    Any other failure is a mistake in the program. A rank that mends one and calls again would pair
    with its peers' next call, so the group must not go on.
    """
    from_stage_one = isinstance(error, DeviceError) and error.code == PARAM_INVALID
    return bool(operator.per_rank) and (from_stage_one or isinstance(error, ShapeError))


def _is_news(error: BaseException) -> bool:
    """Whether it stands for a call that the peers may make, and of whose end they do not know."""
    # Activation checkpointing raises the second one after a call, to end a recomputation early.
    if isinstance(error, PeerError | _StopRecomputationError):
        return False
    if not is_rehearsal():
        return True
    # torch.compile passes a mistake on to its caller. After other errors it makes the call eagerly.
    is_mistake = isinstance(error, TypeError | ValueError) or type(error) is RuntimeError
    return is_mistake and CompileContext.try_get() is not None
