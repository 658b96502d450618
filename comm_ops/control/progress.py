"""What a worker tells its supervisor."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Protocol, TypedDict

from comm_ops.results import RankResult, RunPlan

OPENING = "opening the device and its libraries"
"""A stage that may be slow and show no progress, so it gets as long as start-up does."""


class Facts(TypedDict, total=False):
    """What a probe knows. Ranks are those of the whole job, not of a subgroup."""

    counter: int
    """Any change counts as progress."""
    waiting_for: list[int]
    detail: str
    """One line for the message of a hang."""


Probe = Callable[[], Facts]


class PeerError(RuntimeError):
    """A call failed because of other ranks, so the rank that raises this is not blamed.

    `culprits` are ranks of the whole job, and may include the raising rank when it is the one that
    disagrees. Leave them out when they are unknown: the job works them out.
    """

    def __init__(self, message: str, culprits: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.culprits = sorted(culprits)


class Progress(Protocol):
    def announce(self, plan: RunPlan) -> None:
        """Say what will run. Every rank does, once, before its first case."""

    def step(self, stage: str, case: str | None = None, call: int | None = None) -> None:
        """Say where this rank is. Each step restarts the clock of `--timeout`.

        Without `case`, the case and call of the previous step still hold, until `finished`.
        """

    def unhurried(self, stage: str) -> AbstractContextManager[None]:
        """Stop the clock of `--timeout` meanwhile, as for a build."""

    def connecting(self) -> None:
        """HCCL may be making links from now until `finished`, so a stall gets HCCL's own time."""

    def watch(self, probe: Probe) -> None:
        """Add a source of facts. Another thread calls it, and only when the job has stalled."""

    def finished(self, case: str, result: RankResult) -> None: ...
