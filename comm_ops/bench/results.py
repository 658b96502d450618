"""What a benchmark measured, and the JSON file that holds it. Times are microseconds per call."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from comm_ops import records
from comm_ops.bench.placements import ALLOCATED
from comm_ops.bench.points import Choices, Point
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically

FORMAT_KEY = "bench_schema"
FORMAT = 2
"""Version 1 had no placements."""

FUSED = "fused"
ORDINARY = "ordinary"
"""The fused operator called as a function, on tensors that peers cannot read in place."""
COMPUTE = "compute"
UNFUSED = ("gloo", "hccl", "mpi")
INSTRUCTION_SET = "instruction set"
"""A key of `machine`: the one that the CPU kernels' passes use."""
TORCH_INSTRUCTION_SET = "torch's instruction set"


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

    def scaled(self, factor: float) -> "Timing":
        return replace(
            self,
            time=self.time * factor,
            median=self.median * factor,
            p99=self.p99 * factor,
            round_medians=tuple(each * factor for each in self.round_medians),
        )


Placed = dict[str, dict[str, Timing]]
"""By placement, and then by contender."""


def of_contender(placed: Placed, name: str) -> dict[str, Timing]:
    return {placement: timings[name] for placement, timings in placed.items() if name in timings}


def median_placement(timings: Mapping[str, Timing]) -> str:
    """Of an even number, the quicker of the two in the middle."""
    return sorted(timings, key=lambda each: timings[each].median)[(len(timings) - 1) // 2]


def worst_placement(timings: Mapping[str, Timing]) -> str:
    return max(timings, key=lambda each: timings[each].median)


def at_median_placements(placed: Placed) -> dict[str, Timing]:
    """Each contender's timing at its own median placement, with the wrong elements of all."""
    found = {}
    for name in next(iter(placed.values())):
        timings = of_contender(placed, name)
        counts = [each.wrong for each in timings.values() if each.wrong is not None]
        found[name] = replace(
            timings[median_placement(timings)], wrong=sum(counts) if counts else None
        )
    return found


def ratios(placed: Placed, over: Iterable[str], under: Iterable[str]) -> dict[str, float]:
    """At each placement, the time of the fastest of `over`, over that of the fastest of `under`."""
    sides = list(over), list(under)
    found = {}
    for placement, timings in placed.items():
        above, below = (min(timings[name].median for name in side) for side in sides)
        found[placement] = above / below
    return found


@dataclass(frozen=True, kw_only=True)
class Row:
    shape: Shape
    dtype: str
    size: int
    count: int
    algbw: float
    busbw: float
    timings: dict[str, Timing]
    """Each contender at its median placement."""
    placements: Placed = field(default_factory=dict, metadata=records.OMITTED_IF_EMPTY)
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
    def placed(self) -> Placed:
        """Version 1 timed the tensors where they were allocated."""
        return self.placements or {ALLOCATED: self.timings}

    def worst(self, name: str) -> tuple[float, str]:
        """A contender's median time at the placement where it is slowest, and that placement."""
        placement = worst_placement(of_contender(self.placed, name))
        return self.placed[placement][name].median, placement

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

    @property
    def least_speed_up(self) -> tuple[float, str] | None:
        """The smallest with both sides at one placement, and that placement."""
        if not (unfused := [name for name in UNFUSED if name in self.timings]):
            return None
        speed_ups = ratios(self.placed, unfused, [FUSED])
        placement = min(speed_ups, key=speed_ups.__getitem__)
        return speed_ups[placement], placement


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
        worst = {name: row.worst(name) for name in row.timings}
        written["worst"] = {name: {"median": time, "at": at} for name, (time, at) in worst.items()}
        least = row.least_speed_up
        written["least_speed_up"] = least and {"speed_up": least[0], "at": least[1]}
    write_atomically(path, json.dumps(content, indent=1) + "\n")


def load_result(path: Path | str) -> BenchResult:
    content = records.read_versioned(Path(path), "benchmark result", FORMAT_KEY, FORMAT, oldest=1)
    try:
        result = records.from_json(BenchResult, content)
    except records.RecordError as error:
        raise UsageError(f"{path} is a damaged benchmark result: {error}") from None
    for timings in (each for row in result.rows for each in (row.timings, *row.placed.values())):
        fused = timings.get(FUSED)
        times = (fused.median, *fused.round_medians) if fused else ()
        if len(times) < 2 or not all(0 < time < float("inf") for time in times):
            raise UsageError(f"{path} is a damaged benchmark result: a size has no fused time")
    return result
