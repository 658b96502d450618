"""What the coordinator knows about each rank."""

from dataclasses import dataclass, field
from typing import Literal

from comm_ops.control.counted_group import Meeting
from comm_ops.job.position import Position

Condition = Literal["running", "stopped", "debugged", "compiling"]


@dataclass(frozen=True)
class Failure:
    kind: Literal["death", "exception", "usage", "peer"]
    """`peer` is an error that another rank's fault caused."""
    summary: str
    """Completes "rank 1 …", or is the whole message of a usage error."""
    detail: str = ""
    culprits: list[int] = field(default_factory=list)
    signal: int | None = None
    any_rank: bool = False
    """It lies in what all ranks share, such as code or a disk, so it names no culprit."""


@dataclass(frozen=True)
class Waits:
    """A worker's own account of what it waits for."""

    counters: list[int] = field(default_factory=list)
    waiting_for: list[int] = field(default_factory=list)
    meetings: list[Meeting] = field(default_factory=list)
    details: list[str] = field(default_factory=list)


@dataclass
class RankState:
    rank: int
    joined: bool = False
    host: str = ""
    silent: bool = False
    """Its supervisor did not answer when last asked."""
    missed_polls: int = 0
    lost: int | None = None
    """Its supervisor is gone; the first to go has 0."""
    signal: int | None = None
    """The signal by which its supervisor was told to end."""

    position: Position = field(default_factory=Position)
    condition: Condition = "running"
    loaded_pages: int = 0
    waits: Waits | None = None
    """None if the worker did not answer when last asked."""
    counters: list[int] = field(default_factory=list)
    """Those of its latest `waits`."""
    stack: str = ""

    failure: Failure | None = None
    status: int | None = None
    """Set once its task has returned."""
    exited: bool = False

    @property
    def at_work(self) -> bool:
        return self.joined and self.lost is None and self.failure is None and self.status is None
