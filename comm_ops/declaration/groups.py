"""The communicators of a call, and which of its ranks each one holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from comm_ops.errors import ShapeError, UsageError


@dataclass(frozen=True)
class Group:
    """One communicator. Its name, such as `TP`, also stands for its rank count in shapes."""

    name: str
    sizes: tuple[int, ...] = ()
    """The rank counts to try, the usual one first; 0 is no communicator. Not for the first group,
    which takes the ranks that the others leave."""

    def __post_init__(self) -> None:
        if not all(type(size) is int and size >= 0 for size in self.sizes):
            raise UsageError(f"the sizes of group {self.name} must be whole numbers")


def group_sizes(groups: Sequence[Group], ranks: int, chosen: Mapping[str, int]) -> dict[str, int]:
    """By name, in the order of `groups`."""
    if not groups:
        return {}
    others = {group.name: chosen.get(group.name, group.sizes[0]) for group in groups[1:]}
    taken = math.prod(filter(None, others.values()))
    if ranks % taken:
        raise ShapeError(f"{ranks} ranks cannot be divided into {' × '.join(others)} of {taken}")
    return {groups[0].name: ranks // taken, **others}


def group_parts(sizes: Mapping[str, int], name: str) -> list[tuple[int, ...]]:
    """The ranks of each communicator of this name. The last group holds neighbours."""
    names, counts = list(sizes), [max(size, 1) for size in sizes.values()]
    stride, count = math.prod(counts[names.index(name) + 1 :]), sizes[name]
    firsts = [rank for rank in range(math.prod(counts)) if count and rank // stride % count == 0]
    return [tuple(range(first, first + stride * count, stride)) for first in firsts]
