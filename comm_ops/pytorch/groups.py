"""Finding the process group of a call, from an object or from its name."""

from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

from comm_ops.declaration import Operator
from comm_ops.pytorch.forms import other_groups
from comm_ops.pytorch.resolving import Place

PLACE_MARK = "#"
"""In a traced graph, this and the call's place follow a group's name. See ordering.py."""
_SEVERAL_DIMENSIONS = "a DeviceMesh of several dimensions"
"""In place of a name, it takes the mistake to the traced call, which can tell the peers."""


class NotAMember(ValueError):
    """Nobody waits for this rank in the group."""


def member_group(group: Any) -> dist.ProcessGroup:
    """The group that `group=` means. None is the default group, and a string a group's name."""
    if not dist.is_initialized():
        raise RuntimeError("group: call torch.distributed.init_process_group first")
    if isinstance(group, DeviceMesh):
        group = group_of_mesh(group, "group")
    if isinstance(group, str):
        if group == _SEVERAL_DIMENSIONS:
            raise ValueError(
                f'group is {group}, but a call runs over one: pass that one, such as mesh["tp"]'
            )
        group = group.partition(PLACE_MARK)[0]
    if group is None or group == "":
        return dist.distributed_c10d._get_default_group()
    if isinstance(group, str):
        try:
            return dist.distributed_c10d._resolve_process_group(group)  # type: ignore[arg-type]
        except RuntimeError:
            raise ValueError(f"group: no process group of this rank is named {group!r}") from None
    if group == dist.GroupMember.NON_GROUP_MEMBER:
        raise NotAMember(f"group: rank {dist.get_rank()} is not a member of it")
    if not isinstance(group, dist.ProcessGroup):
        raise TypeError(
            f"group must be a ProcessGroup, a DeviceMesh or None, not {type(group).__name__}"
        )
    if group not in dist.distributed_c10d._world.pg_map:
        raise NotAMember("group: it was destroyed")
    return group


def group_of_mesh(mesh: DeviceMesh, name: str) -> dist.ProcessGroup:
    """`name` is what the error calls the mesh."""
    if mesh.ndim != 1:
        raise ValueError(
            f"{name} is a DeviceMesh of {mesh.ndim} dimensions, but a call runs over one: pass "
            f"that one, such as {choices_in(mesh)}"
        )
    if mesh.get_coordinate() is None:
        raise NotAMember(f"{name}: rank {dist.get_rank()} is not in this DeviceMesh")
    try:
        return mesh.get_group()
    except (RuntimeError, TypeError):  # the second on torch 2.6
        raise NotAMember(f"{name}: the process group of this DeviceMesh was destroyed") from None


def choices_in(mesh: DeviceMesh) -> str:
    """How to write one dimension of a mesh that has several."""
    if names := mesh.mesh_dim_names:
        return " or ".join(f'mesh["{each}"]' for each in names)
    return " or ".join(f"mesh.get_group({each})" for each in range(mesh.ndim))


def name_of(group: Any) -> Any:
    """As `torch.ops` takes it. torch.compile traces this, and leaves a wrong group to the call."""
    if isinstance(group, DeviceMesh):
        if group.ndim != 1:
            return _SEVERAL_DIMENSIONS
        group = group.get_group()
    return "" if group is None else getattr(group, "group_name", group)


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
