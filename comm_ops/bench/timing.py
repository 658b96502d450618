"""Timing contenders in alternation, so that a change in the machine's speed hits all alike."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.bench.results import Timing
from comm_ops.bench.settings import BenchSettings
from comm_ops.control.group import Group

ROUNDS = 10
SECONDS_PER_CONTENDER = 0.25
LEAST_ITERATIONS = 20
MOST_ITERATIONS = 20_000
SECONDS_BETWEEN_TICKS = 0.5

Run = Callable[[], Any]


def in_turn(parts: Sequence[Run]) -> Run:
    def run() -> None:
        for part in parts:
            part()

    return run


class Timer:
    def __init__(
        self,
        group: Group,
        settings: BenchSettings,
        synchronize: Run | None,
        tick: Callable[[str], None],
    ) -> None:
        """`synchronize` waits for a device whose calls return early. `tick` reports progress."""
        self._group = group
        self._settings = settings
        self._synchronize = synchronize
        self._tick = tick

    def time(self, contenders: Mapping[str, Run]) -> dict[str, Timing]:
        """Collective: all ranks give the same names."""
        runs = {name: self._iteration(run) for name, run in contenders.items()}
        counts = {name: self._warm_up(name, run) for name, run in runs.items()}
        rounds = min(ROUNDS, *counts.values())
        samples: dict[str, list[list[float]]] = {name: [] for name in runs}
        gc.disable()
        try:
            for index in range(rounds):
                for name, run in runs.items():
                    self._group.barrier()
                    # Untimed: it lines the ranks up, and brings this contender's data to the cache.
                    self._sample(name, run, 1)
                    count = len(range(index, counts[name], rounds))
                    samples[name].append(self._sample(name, run, count))
        finally:
            gc.enable()
        return {name: self._summary(each) for name, each in samples.items()}

    def _iteration(self, run: Run) -> Run:
        calls, synchronize = range(self._settings.agg_iters), self._synchronize

        def iteration() -> None:
            for _ in calls:
                run()
            if synchronize:
                synchronize()

        return run if len(calls) == 1 and not synchronize else iteration

    def _warm_up(self, name: str, run: Run) -> int:
        """Returns how many iterations to time."""
        self._sample(name, run, self._settings.warmup_iters)
        if self._settings.iters:
            return self._settings.iters
        seconds = max(self._group.all_gather(min(self._sample(name, run, 3))))
        return min(max(int(SECONDS_PER_CONTENDER / seconds), LEAST_ITERATIONS), MOST_ITERATIONS)

    def _sample(self, name: str, run: Run, count: int) -> list[float]:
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
