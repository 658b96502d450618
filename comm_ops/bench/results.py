"""What a benchmark measured, and the JSON file that holds it. Times are microseconds per call."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops import records
from comm_ops.bench.points import Choices, Point
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically

FORMAT_KEY = "bench_schema"
FORMAT = 1

FUSED = "fused"
ORDINARY = "ordinary"
"""The fused operator called as a function, on tensors that peers cannot read in place."""
COMPUTE = "compute"
UNFUSED = ("gloo", "hccl", "mpi")


@dataclass(frozen=True, kw_only=True)
class Timing:
    time: float
    """Each rank's mean, combined as `--average` says."""
    median: float
    """This and the rest are of the slowest rank in each iteration."""
    p99: float
    round_medians: tuple[float, ...]
    iterations: int
    wrong: int | None = None
    """Elements on all ranks. None if it was not checked."""


@dataclass(frozen=True, kw_only=True)
class Row:
    shape: Shape
    dtype: str
    size: int
    count: int
    algbw: float
    busbw: float
    timings: dict[str, Timing]
    choices: Choices = field(default_factory=dict, metadata=records.OMITTED_IF_EMPTY)
    timed: str = field(default="", metadata=records.OMITTED_IF_EMPTY)
    """For an operator that ends a chain: `chain`, or `alone`."""

    @property
    def point(self) -> Point:
        return Point(self.shape, self.dtype, self.choices)

    @property
    def label(self) -> str:
        return f"{self.point} {self.timed}".rstrip()

    @property
    def fused(self) -> Timing:
        return self.timings[FUSED]

    @property
    def exposed(self) -> float | None:
        """What the fused call takes beyond the unfused compute. Below 0 it beats even that."""
        compute = self.timings.get(COMPUTE)
        return self.fused.median - compute.median if compute else None

    @property
    def speed_up(self) -> float | None:
        """Over the fastest unfused form."""
        unfused = [self.timings[name].median for name in UNFUSED if name in self.timings]
        return min(unfused) / self.fused.median if unfused else None


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    op: str
    impl: str
    device: str
    world_size: int
    threads: int
    pinned: bool
    redop: str
    machine: dict[str, str]
    """The processor and the versions of what was timed."""
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """About what was timed: a stale package, say."""

    @property
    def wrong(self) -> int:
        return sum(timing.wrong or 0 for row in self.rows for timing in row.timings.values())


def save_result(result: BenchResult, path: str) -> None:
    content = {FORMAT_KEY: FORMAT, **records.to_json(result)}
    for row, written in zip(result.rows, content["rows"], strict=True):
        written.update(exposed=row.exposed, speed_up=row.speed_up)
    write_atomically(path, json.dumps(content, indent=1) + "\n")


def load_result(path: Path | str) -> BenchResult:
    content = records.read_versioned(Path(path), "benchmark result", FORMAT_KEY, FORMAT)
    try:
        result = records.from_json(BenchResult, content)
    except records.RecordError as error:
        raise UsageError(f"{path} is a damaged benchmark result: {error}") from None
    for row in result.rows:
        times = (row.fused.median, *row.fused.round_medians) if FUSED in row.timings else ()
        if len(times) < 2 or not all(0 < time < float("inf") for time in times):
            raise UsageError(f"{path} is a damaged benchmark result: a size has no fused time")
    return result
