"""Comparing a run with an earlier one."""

import statistics
from collections.abc import Hashable, Iterable

from comm_ops.bench.points import Point
from comm_ops.bench.results import BenchResult, Row, Timing
from comm_ops.errors import UsageError

_MUST_MATCH = ("op", "impl", "device", "world_size", "threads")


def require_comparable(
    old: BenchResult, new: BenchResult, planned: Iterable[tuple[Point, str]], path: str
) -> None:
    """Called before anything is timed. `planned` has what tells each row from the others."""
    for name in _MUST_MATCH:
        before, now = getattr(old, name), getattr(new, name)
        if before != now:
            raise UsageError(f"--baseline {path} has {name} {before}, but this run has {now}")
    if not _by_case(old).keys() & {_key(*each) for each in planned}:
        raise UsageError(f"--baseline {path} has none of this run's shapes, dtypes and choices")


def regressions(old: BenchResult, new: BenchResult, noise_percent: float) -> list[str]:
    """A size regresses if its quicker rounds are slower than the old run's slower rounds."""
    found, earlier = [], _by_case(old)
    for row in new.rows:
        if before := earlier.get(_key(row.point, row.timed)):
            limit = _quartiles(before.fused)[-1] * (1 + noise_percent / 100)
            if _quartiles(row.fused)[0] > limit:
                found.append(
                    f"{row.label}: {row.fused.median:.2f} us, was "
                    f"{before.fused.median:.2f} us (noise explains up to {limit:.2f} us)"
                )
    return found


def comparison_notes(old: BenchResult, new: BenchResult) -> list[str]:
    compared = len(_by_case(old).keys() & _by_case(new).keys())
    notes = [f"{compared} of {len(new.rows)} sizes are in the baseline"]
    for name, now in new.machine.items():
        if (before := old.machine.get(name, now)) != now:
            notes.append(f"the baseline's {name} was {before}")
    return notes


def _by_case(result: BenchResult) -> dict[Hashable, Row]:
    return {_key(row.point, row.timed): row for row in result.rows}


def _key(point: Point, timed: str) -> Hashable:
    return point.shape, point.dtype, frozenset(point.choices.items()), timed


def _quartiles(timing: Timing) -> list[float]:
    rounds = timing.round_medians
    return statistics.quantiles(rounds, method="inclusive") if len(rounds) > 1 else list(rounds)
