"""What a job found, from one rank's result up to the verdict.

`comm_ops.records` turns these into JSON values and back.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from comm_ops.records import OMITTED_IF_EMPTY

Verdict = Literal["pass", "fail", "error", "skip"]

WARNING = "warning: "
"""What a note of a `RunPlan` starts with if it is one."""

MAP_ROWS = 64
MAP_COLUMNS = 32


@dataclass(frozen=True, kw_only=True)
class Landmark:
    """A statement of a kernel, named so that it is found again after edits elsewhere."""

    file: str
    """Never an absolute path."""
    code: str
    function: str | None = None
    """None stands for any function, and "" for none."""
    after: str | None = None
    """The statement before it. This and the next two tell identical statements apart."""
    occurrence: int = 1
    occurrences: int = 1
    """How many identical statements its function had."""


@dataclass
class EntryState:
    """An entry of accepted-findings.toml, as a run found it before the first case."""

    line: int
    """In accepted-findings.toml. It identifies the entry."""
    rule: str
    where: str
    reason: str
    """Empty if the user has not given one."""
    fault: str = ""
    """Why it cannot accept anything, if it concerns this run."""
    expected_in: str | None = None
    """The case that showed its finding before, with the settings of this run."""


@dataclass
class Sighting:
    """An error of the sanitizer. A rank reports it with the first case that shows it."""

    rule: str
    text: str
    landmarks: list[Landmark]
    """The culprit first. Empty if it cannot be accepted."""
    seen_in: str
    """The operator, chip, rank count and case."""
    entry: int | None = None
    """The line of the entry that names it, with or without a reason."""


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
    cases: list[dict[str, Any]] = field(default_factory=list)
    """Each `Case.to_json()`, in the order of `case_ids`, so that a crash can be replayed."""
    findings_file: str | None = None
    """Where accepted-findings.toml is, or would be. None if no sanitizer runs."""
    entries: list[EntryState] = field(default_factory=list)


@dataclass
class Band:
    """Rows (axis 0) or columns (axis 1) of an output that come from one rank."""

    axis: int
    start: int
    stop: int
    rank: int


@dataclass
class ErrorMap:
    """Where the wrong elements lie, with the output's leading axes folded into rows.

    `counts` has at most MAP_ROWS lists of MAP_COLUMNS cells. Element (i, j) is counted in
    `counts[i * len(counts) // rows][j * len(counts[0]) // columns]`.
    """

    rows: int
    columns: int
    counts: list[list[int]]
    sources: list[Band] = field(default_factory=list)
    """Empty when every element mixes all ranks."""


@dataclass
class Mismatch:
    """One wrong output of one call."""

    output: str
    call: int
    count: int
    total: int
    index: list[int]
    """Of the worst element, whose values follow."""
    actual: float
    expected: float
    bound: float | None = None
    """The error allowed there; None when the bits must match."""
    patterns: list[str] = field(default_factory=list)
    diagnosis: str = "no known pattern"
    error_map: ErrorMap | None = None


@dataclass
class Problem:
    """A fault other than a wrong value: a touched guard, a changed input, a sanitizer finding."""

    kind: str
    text: str
    cause: str = ""
    """Problems with one cause are shown once, though their texts name other ranks or addresses."""


@dataclass
class RankResult:
    rank: int
    verdict: Verdict
    reason: str = ""
    """Why it skipped, or a fault that `mismatches` and `problems` do not already give."""
    seconds: float = 0.0
    mismatches: list[Mismatch] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Shown to the user, but the case still passes."""
    accepted: list[int] = field(default_factory=list)
    """The `EntryState.line` of each entry that accepted a finding."""
    sightings: list[Sighting] = field(default_factory=list)
    note: str = ""
    """How it passed, where that is of interest: a view that was refused, say."""
    runs: int = 1
    failed_runs: int = 0
    case: dict[str, Any] | None = None
    """`Case.to_json()` of the first run that failed, with its seed and schedule."""
    unjudged: list[str] = field(default_factory=list, metadata=OMITTED_IF_EMPTY)
    """The outputs of which the golden defined no element."""


@dataclass
class CaseResult:
    id: str
    verdict: Verdict
    ranks: list[RankResult]
    reason: str = ""

    @property
    def seconds(self) -> float:
        return max((rank.seconds for rank in self.ranks), default=0.0)

    @property
    def failed(self) -> bool:
        return self.verdict in ("fail", "error")


@dataclass
class JobResult:
    op: str
    device: str
    world_size: int
    verdict: Verdict
    culprits: list[int] = field(default_factory=list)
    cases: list[CaseResult] = field(default_factory=list)
    """In the order they ran. After a crash the last is the one in flight, with verdict `error`."""
    plans: list[RunPlan] = field(default_factory=list)
    message: str = ""
    """Why the verdict is `error`."""

    @property
    def plan(self) -> RunPlan | None:
        """None if no rank got as far as choosing its cases."""
        return self.plans[0] if self.plans else None

    def count(self, verdict: Verdict) -> int:
        return sum(case.verdict == verdict for case in self.cases)

    def not_run(self) -> list[str]:
        """The ids of the planned cases that a crash or hang cut off."""
        reached = {case.id for case in self.cases}
        return [each for each in self.plan.case_ids if each not in reached] if self.plan else []
