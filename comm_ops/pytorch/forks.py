"""Which process groups a forked child has from its parent. It is loaded with `torch.ops`."""

import os
import weakref
from typing import Any

import torch.distributed as dist

INHERITED_GROUPS: "weakref.WeakSet[Any]" = weakref.WeakSet()


def note_groups_at_fork() -> None:
    if dist.is_available():
        world = dist.distributed_c10d._world
        os.register_at_fork(after_in_child=lambda: INHERITED_GROUPS.update(world.pg_map))
