"""The ranks of a job, as its workers see them."""

from collections.abc import Sequence
from typing import Any, Protocol


class Group(Protocol):
    """Every method is collective: all members call it, in the same order.

    One thread at a time may use a group. `split([range(size)])` gives another thread its own.
    """

    rank: int
    size: int
    local_rank: int
    """This process's number among the job's ranks on its host."""
    members: tuple[int, ...]
    """The members' ranks in the whole job."""
    engine: str
    """`gloo`, `mpi`, or `none` for a lone process."""

    def all_gather(self, value: Any) -> list[Any]:
        """Each member's JSON-able value, by rank."""

    def barrier(self) -> None: ...

    def split(self, parts: Sequence[Sequence[int]]) -> "Group | None":
        """Make one subgroup of each of the disjoint `parts`; return this rank's, if any.

        As in torch.distributed, a subgroup numbers its members in ascending order.
        """

    def all_gather_bytes(self, send: memoryview, receive: memoryview) -> None:
        """Rank i's `send` lands in the i-th equal part of `receive`."""

    def all_to_all_bytes(self, send: memoryview, receive: memoryview) -> None:
        """The j-th equal part of rank i's `send` lands in the i-th part of rank j's `receive`."""

    def all_to_all_uneven_bytes(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        """The same with `sent[j]` bytes for rank j, and `received[i]` bytes from rank i."""

    def torch_group(self, backend: str) -> Any:
        """A torch.distributed process group of the same members: `gloo` or `hccl`.

        The first call for a backend involves the whole job, whichever group it is made on.
        """
