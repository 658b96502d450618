"""Timing contenders in alternation, so that a change in the machine's speed hits all alike."""

import gc
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from comm_ops.bench.results import Placed, Timing, of_contender
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.suspects import confirmed, to_measure_again
from comm_ops.control.group import Group

ROUNDS = 10
ROUNDS_OF_A_SWEEP = 5
WARM_UP_ITERATIONS = 3
SECONDS_PER_CONTENDER = 0.25
SECONDS_OF_A_SWEEP = 0.15
"""For all placements together. It leaves time to measure the suspects again."""
LEAST_ITERATIONS = 20
LEAST_AT_A_PLACEMENT = 3
MOST_ITERATIONS = 20_000
SECONDS_BETWEEN_TICKS = 0.5
MOST_SETTLING_CALLS = 8
"""A last-level cache takes several calls to give up the data of the contender before."""
SETTLING_SECONDS = 0.02
"""For those. In a longer call, neither the cache nor the ranks' start matters."""

Run = Callable[[], Any]
PlacedRuns = Mapping[str, Mapping[str, Run]]
"""By placement, and then by contender."""


def in_turn(parts: Sequence[Run]) -> Run:
    def run() -> None:
        for part in parts:
            part()

    return run


@dataclass(frozen=True)
class RunWithin:
    """A run that needs a setting of its own. Switching to that is not timed."""

    setting: Callable[[], AbstractContextManager[Any]]
    run: Run

    def __call__(self) -> Any:
        with self.setting():
            return self.run()


class Timer:
    def __init__(
        self,
        group: Group,
        settings: BenchSettings,
        synchronize: Run | None,
        tick: Callable[[str], None],
        effort: float = 1,
    ) -> None:
        """`synchronize` waits for a device whose calls return early. `tick` reports progress.

        `effort` multiplies the time that each contender gets by default.
        """
        self._group = group
        self._settings = settings
        self._synchronize = synchronize
        self._tick = tick
        self._effort = effort

    def time(self, contenders: PlacedRuns, move_to: Callable[[str], None]) -> Placed:
        """Collective: all ranks give the same names. `move_to` makes a placement's runs usable."""
        runs = {
            placement: {name: self._iteration(run) for name, run in named.items()}
            for placement, named in contenders.items()
        }
        seconds = self._warm_up(runs, move_to)
        counts = {name: self._count(each, len(runs)) for name, each in seconds.items()}
        settling = {
            name: min(int(SETTLING_SECONDS / each), MOST_SETTLING_CALLS) if each else 1
            for name, each in seconds.items()
        }
        rounds = min(ROUNDS if len(runs) == 1 else ROUNDS_OF_A_SWEEP, *counts.values())
        first = self._in_rounds(runs, move_to, rounds, counts, settling)
        # Every rank has the same timings, and so the same suspects.
        suspects = {name: to_measure_again(of_contender(first, name)) for name in counts}
        repeated = {
            placement: {name: run for name, run in named.items() if placement in suspects[name]}
            for placement, named in runs.items()
        }
        again = self._in_rounds(repeated, move_to, rounds, counts, settling)
        kept = {
            name: confirmed(of_contender(first, name), of_contender(again, name)) for name in counts
        }
        return {placement: {name: kept[name][placement] for name in counts} for placement in runs}

    def _in_rounds(
        self,
        runs: PlacedRuns,
        move_to: Callable[[str], None],
        rounds: int,
        counts: Mapping[str, int],
        settling: Mapping[str, int],
    ) -> Placed:
        samples: dict[str, dict[str, list[list[float]]]] = {
            placement: {name: [] for name in named} for placement, named in runs.items() if named
        }
        gc.disable()
        try:
            for index, placement in itertools.product(range(rounds), samples):
                move_to(placement)
                for name, run in runs[placement].items():
                    self._group.barrier()
                    # Untimed: it lines the ranks up, and brings this contender's data to the cache.
                    self._sample(name, run, max(settling[name], int(index == 0)))
                    count = len(range(index, counts[name], rounds))
                    samples[placement][name].append(self._sample(name, run, count))
        finally:
            gc.enable()
        return {
            placement: {name: self._summary(each) for name, each in named.items()}
            for placement, named in samples.items()
        }

    def _iteration(self, run: Run) -> Run:
        if isinstance(run, RunWithin):
            return replace(run, run=self._iteration(run.run))
        calls, synchronize = range(self._settings.agg_iters), self._synchronize

        def iteration() -> None:
            for _ in calls:
                run()
            if synchronize:
                synchronize()

        return run if len(calls) == 1 and not synchronize else iteration

    def _warm_up(self, runs: PlacedRuns, move_to: Callable[[str], None]) -> dict[str, float]:
        """Returns the seconds of each contender's iteration, or 0 where `-n` needs none."""
        asked = self._settings.warmup_iters
        seconds: dict[str, float] = {}
        for placement, named in runs.items():
            move_to(placement)
            for name, run in named.items():
                usual = 0 if name in seconds else WARM_UP_ITERATIONS
                self._sample(name, run, usual if asked is None else asked)
                if name not in seconds:
                    mine = 0.0 if self._settings.iters else min(self._sample(name, run, 3))
                    seconds[name] = max(self._group.all_gather(mine))
        return seconds

    def _count(self, seconds: float, placements: int) -> int:
        """How many iterations to time at each placement."""
        if self._settings.iters:
            return self._settings.iters
        budget = SECONDS_PER_CONTENDER if placements == 1 else SECONDS_OF_A_SWEEP
        wanted = min(budget / seconds, MOST_ITERATIONS) * self._effort
        return math.ceil(max(max(wanted, LEAST_ITERATIONS) / placements, LEAST_AT_A_PLACEMENT))

    def _sample(self, name: str, run: Run, count: int) -> list[float]:
        if isinstance(run, RunWithin):
            with run.setting():
                return self._sample(name, run.run, count)
        clock, seconds = time.perf_counter, [0.0] * count
        self._tick(name)
        start = ticked = clock()
        for index in range(count):
            run()
            end = clock()
            seconds[index], start = end - start, end
            if end - ticked > SECONDS_BETWEEN_TICKS:
                self._tick(name)
                start = ticked = clock()
        return seconds

    def _summary(self, rounds: list[list[float]]) -> Timing:
        mine = np.concatenate(rounds) * 1e6 / self._settings.agg_iters
        by_rank = np.empty((self._group.size, mine.size))
        self._group.all_gather_bytes(mine.data.cast("B"), by_rank.data.cast("B"))
        starts = np.cumsum([len(each) for each in rounds])[:-1]
        return summarise(by_rank, starts.tolist(), self._settings.average)


def summarise(by_rank: np.ndarray, round_starts: list[int], average: str) -> Timing:
    """`by_rank` is (ranks, iterations); `round_starts` leaves out the first round's."""
    means, slowest = by_rank.mean(axis=1), by_rank.max(axis=0)
    combined = {"rank0": means[0], "mean": means.mean(), "min": means.min(), "max": means.max()}
    return Timing(
        time=float(combined[average]),
        median=float(np.median(slowest)),
        p99=float(np.percentile(slowest, 99)),
        round_medians=tuple(float(np.median(each)) for each in np.split(slowest, round_starts)),
        iterations=slowest.size,
    )
