"""Finding the process group of a call, from an object or from its name."""

from typing import Any

import torch.distributed as dist

from comm_ops.declaration import Operator


def member_group(group: Any) -> dist.ProcessGroup:
    """The group that `group=` means. None is the default group, and a string a group's name."""
    if not dist.is_initialized():
        raise RuntimeError("group: call torch.distributed.init_process_group first")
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


def rank_count(operator: Operator, group: Any) -> int:
    return member_group(group).size() if operator.communicates else 1
