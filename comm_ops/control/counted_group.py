"""A Group over any engine. It counts its collectives, so that a hang can be blamed."""

import contextlib
import json
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Protocol, TypedDict

from comm_ops.control.placement import Placement
from comm_ops.control.torch_groups import TorchGroups

_LENGTH = struct.Struct("<Q")
# Most values fit in the first round, which also carries the length of those that do not.
_FIRST_ROUND_BYTES = 256

Kind = Literal["control", "data"]


class Meeting(TypedDict):
    """How many collectives of one group a rank has entered."""

    name: str
    kind: Kind
    """`data` for the collectives that an operator waits in."""
    members: list[int]
    entered: int
    inside: bool
    """It is known not to have left the last one."""


class Engine(Protocol):
    """The collectives of one communicator, on flat bytes."""

    def all_gather(self, send: memoryview, receive: memoryview) -> None: ...

    def all_to_all(self, send: memoryview, receive: memoryview) -> None: ...

    def all_to_all_uneven(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None: ...

    def split(self, name: str, ranks: Sequence[int] | None) -> "Engine | None":
        """The communicator of `ranks`, which hold this rank; None for a rank that stays out."""


class CountedGroup:
    def __init__(
        self,
        engine: Engine,
        placement: Placement,
        torch_groups: TorchGroups,
        members: Sequence[int],
        name: str = "job",
    ) -> None:
        self.members = tuple(members)
        self.rank = self.members.index(placement.rank)
        self.size = len(self.members)
        self.local_rank = placement.local_rank
        self.engine: str = placement.engine
        self._engine = engine
        self._placement = placement
        self._torch_groups = torch_groups
        self._name = name
        self._entered: dict[Kind, int] = {"control": 0, "data": 0}
        self._inside: Kind | None = None
        self._splits = 0
        self._subgroups: list[CountedGroup] = []

    def all_gather(self, value: Any) -> list[Any]:
        text = json.dumps(value).encode()
        heads = self._gather_padded(_LENGTH.pack(len(text)) + text, _FIRST_ROUND_BYTES)
        lengths = [_LENGTH.unpack_from(head)[0] for head in heads]
        texts = [head[_LENGTH.size :] for head in heads]
        if max(lengths) > _FIRST_ROUND_BYTES - _LENGTH.size:
            texts = self._gather_padded(text, max(lengths))
        return [json.loads(each[:length]) for each, length in zip(texts, lengths, strict=True)]

    def barrier(self) -> None:
        self.all_gather(None)

    def split(self, parts: Sequence[Sequence[int]]) -> "CountedGroup | None":
        listed = [rank for part in parts for rank in part]
        if len(set(listed)) < len(listed) or not set(listed) <= set(range(self.size)):
            raise ValueError(f"{parts} must be disjoint sets of ranks below {self.size}")
        self.barrier()
        self._splits += 1
        if self.size == self._placement.size:
            self._torch_groups.expect([sorted(part) for part in parts if part])
        mine = next((sorted(part) for part in parts if self.rank in part), None)
        name = f"{self._name}/{self._splits}.{mine[0] if mine else ''}"
        engine = self._engine.split(name, mine)
        if engine is None or mine is None:
            return None
        members = [self.members[rank] for rank in mine]
        subgroup = CountedGroup(engine, self._placement, self._torch_groups, members, name)
        self._subgroups.append(subgroup)
        return subgroup

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None:
        if receive.nbytes != send.nbytes * self.size:
            raise ValueError(f"{self.size} x {send.nbytes} bytes do not fill {receive.nbytes}")
        self._move("data", self._engine.all_gather, send, receive)

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None:
        if receive.nbytes != send.nbytes or send.nbytes % self.size:
            raise ValueError(
                f"{send.nbytes} and {receive.nbytes} bytes must be one multiple of {self.size}"
            )
        self._move("data", self._engine.all_to_all, send, receive)

    def all_to_all_uneven_bytes(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        for memory, lengths in ((send, sent), (receive, received)):
            if len(lengths) != self.size or min(lengths) < 0 or sum(lengths) != memory.nbytes:
                raise ValueError(
                    f"{list(lengths)} must be {self.size} lengths that add up to {memory.nbytes}"
                )
        # A rank with nothing to move still takes part.
        with self._counted("data"):
            self._engine.all_to_all_uneven(_flat(send), sent, _flat(receive), received)

    def torch_group(self, backend: str) -> Any:
        return self._torch_groups.get(backend, self.members)

    def meetings(self) -> list[Meeting]:
        """The counts of this group and all made from it. Safe to call from another thread."""
        members = list(self.members)
        found = [
            Meeting(
                name=self._name,
                kind=kind,
                members=members,
                entered=entered,
                inside=self._inside == kind,
            )
            for kind, entered in self._entered.items()
        ]
        return found + [each for group in list(self._subgroups) for each in group.meetings()]

    def _move(
        self,
        kind: Kind,
        collective: Callable[[memoryview, memoryview], None],
        send: memoryview,
        receive: memoryview,
    ) -> None:
        if send.nbytes:
            with self._counted(kind):
                collective(send.cast("B"), receive.cast("B"))

    @contextlib.contextmanager
    def _counted(self, kind: Kind) -> Iterator[None]:
        self._entered[kind] += 1
        self._inside = kind
        yield
        self._inside = None

    def _gather_padded(self, data: bytes, width: int) -> list[bytearray]:
        send = bytearray(data[:width].ljust(width))
        receive = bytearray(width * self.size)
        self._move("control", self._engine.all_gather, memoryview(send), memoryview(receive))
        return [receive[start : start + width] for start in range(0, len(receive), width)]


def _flat(memory: memoryview) -> memoryview:
    """An empty view cannot be cast."""
    return memory.cast("B") if memory.nbytes else memoryview(bytearray())
