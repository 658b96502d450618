"""Comparing a run with an earlier one."""

import statistics
from collections.abc import Hashable, Iterable

from comm_ops.bench.points import Point
from comm_ops.bench.results import (
    FUSED,
    BenchResult,
    Row,
    Timing,
    median_placement,
    worst_placement,
)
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


def require_a_common_placement(old: BenchResult, placements: Iterable[str], path: str) -> None:
    known = list(dict.fromkeys(each for row in old.rows for each in row.placed))
    if not set(known) & set(placements):
        raise UsageError(
            f"--baseline {path} has none of this run's placements: add --page-offsets with one "
            f"of {' '.join(known)}"
        )


def regressions(old: BenchResult, new: BenchResult, noise_percent: float) -> list[str]:
    """A size regresses if its quicker rounds are slower than the old run's slower rounds.

    That is asked of the median and of the worst of the placements that both runs have.
    """
    found, earlier = [], _by_case(old)
    for row in new.rows:
        before = earlier.get(_key(row.point, row.timed))
        if not before or not (common := [each for each in row.placed if each in before.placed]):
            continue
        was, now = ({at: each.placed[at][FUSED] for at in common} for each in (before, row))
        worst, worst_before = worst_placement(now), worst_placement(was)
        if how := _slow_down(was[median_placement(was)], now[median_placement(now)], noise_percent):
            found.append(f"{row.label}: {how}")
        elif how := _slow_down(was[worst_before], now[worst], noise_percent):
            found.append(f"{row.label}, worst page offsets {worst} (were {worst_before}): {how}")
    return found


def _slow_down(was: Timing, now: Timing, noise_percent: float) -> str | None:
    limit = _quartiles(was)[-1] * (1 + noise_percent / 100)
    if _quartiles(now)[0] <= limit:
        return None
    return f"{now.median:.2f} us, was {was.median:.2f} us (noise explains up to {limit:.2f} us)"


def comparison_notes(old: BenchResult, new: BenchResult) -> list[str]:
    compared = len(_by_case(old).keys() & _by_case(new).keys())
    notes = [f"{compared} of {len(new.rows)} sizes are in the baseline"]
    known = {each for row in old.rows for each in row.placed}
    timed = list(dict.fromkeys(each for row in new.rows for each in row.placed))
    if not known.issuperset(timed):
        common = " ".join(each for each in timed if each in known)
        notes.append(f"only these page offsets are in the baseline, and were compared: {common}")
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
