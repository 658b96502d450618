"""What a job found, from one rank's result up to the verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["pass", "fail", "error", "skip"]


@dataclass
class RunPlan:
    """What one rank is about to run."""

    op: str
    aclnn_name: str
    impl: str
    device: str
    case_ids: list[str]
    soc: str | None = None
    transport: str | None = None
    provider: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class RankResult:
    rank: int
    verdict: Verdict
    reason: str = ""
    seconds: float = 0.0


@dataclass
class CaseResult:
    id: str
    verdict: Verdict
    ranks: list[RankResult]
    reason: str = ""


@dataclass
class JobResult:
    op: str
    device: str
    world_size: int
    verdict: Verdict
    culprits: list[int] = field(default_factory=list)
    cases: list[CaseResult] = field(default_factory=list)
    plans: list[RunPlan] = field(default_factory=list)
    message: str = ""
    """Why the verdict is `error`."""
