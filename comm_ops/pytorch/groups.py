"""Finding the process group of a call, from an object or from its name."""

from collections.abc import Sequence
from typing import Any

import torch.distributed as dist

from comm_ops.declaration import Operator
from comm_ops.pytorch.forms import other_groups
from comm_ops.pytorch.resolving import Place

PLACE_MARK = "#"
"""In a traced graph, this and the call's place follow a group's name. See ordering.py."""


def member_group(group: Any) -> dist.ProcessGroup:
    """The group that `group=` means. None is the default group, and a string a group's name."""
    if not dist.is_initialized():
        raise RuntimeError("group: call torch.distributed.init_process_group first")
    if isinstance(group, str):
        group = group.partition(PLACE_MARK)[0]
    if group is None or group == "":
        return dist.distributed_c10d._get_default_group()
    if isinstance(group, str):
        try:
            return dist.distributed_c10d._resolve_process_group(group)  # type: ignore[arg-type]
        except RuntimeError:
            raise ValueError(f"group: no process group of this rank is named {group!r}") from None
    if group == dist.GroupMember.NON_GROUP_MEMBER:
        raise ValueError(f"group: rank {dist.get_rank()} is not a member of it")
    if not isinstance(group, dist.ProcessGroup):
        raise TypeError(f"group must be a ProcessGroup or None, not {type(group).__name__}")
    if group not in dist.distributed_c10d._world.pg_map:
        raise ValueError("group: it was destroyed")
    return group


def member_groups(operator: Operator, groups: Sequence[Any]) -> list[dist.ProcessGroup | None]:
    """One for each of the operator's groups, None for an empty one.

    `groups` are the arguments: `group`, and then those of `other_groups`.
    """
    if not operator.communicates:
        return []
    given = dict(zip(other_groups(operator).values(), groups[1:], strict=True))
    others = [given.get(each) for each in operator.groups[1:]]
    return [member_group(groups[0]), *(member_group(each) if each else None for each in others)]


def place_in(operator: Operator, members: Sequence[dist.ProcessGroup | None]) -> Place:
    ranks, rank = 1, 0
    # The last group holds neighbours.
    for group in filter(None, members):
        ranks, rank = ranks * group.size(), rank * group.size() + group.rank()
    pairs = zip(operator.groups, members, strict=False)
    return Place(ranks, rank, {each.name: group.size() if group else 0 for each, group in pairs})


def place_of(operator: Operator, group: Any) -> Place:
    """For a call on one group."""
    return place_in(operator, member_groups(operator, [group]))
