"""The words of a window that count calls: finding them, and working out their later values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PERIODS = (1, 2, 3, 4, 6, 8)
"""After so many calls a word may repeat or have advanced, as the buffers of a ring take turns."""
WORD_BITS = 32
# A counter may count rows, whose number differs with the data.
MOST_SPEEDUP = 8


@dataclass
class Counters:
    """Each field has an element for each counter."""

    places: np.ndarray
    periods: np.ndarray
    steps: np.ndarray
    """What it gains in a period. It is negative if it counts down."""
    powers: np.ndarray
    """The low bits that overflow next. It is past `widths` once the counter has wrapped."""
    widths: np.ndarray
    """The low bits that count. A word is taken to be whole until it is seen to wrap earlier."""

    def calls_to_overflow(self, values: np.ndarray) -> np.ndarray:
        """The least number of calls; infinite for those that have wrapped."""
        calls = self._room(values) // np.abs(self.steps) * self.periods
        return np.where(self.powers > self.widths, np.inf, calls)

    def after(self, values: np.ndarray, calls: int) -> tuple[np.ndarray, np.ndarray]:
        """The values so many calls later, and what each would carry into the next word."""
        spans, moved, carries = (1 << self.widths).tolist(), [], []
        gains = zip(self.steps.tolist(), (calls // self.periods).tolist(), strict=True)
        for value, span, (step, periods) in zip(values.tolist(), spans, gains, strict=True):
            carry, low = divmod(value % span + step * periods, span)
            moved.append(value - value % span + low)
            carries.append(carry % 2**WORD_BITS)
        return np.array(moved, np.uint32), np.array(carries, np.uint32)

    def kept_pace(
        self, before: np.ndarray, now: np.ndarray, calls: int, widths: np.ndarray | None = None
    ) -> np.ndarray:
        """Whether each advanced no faster than so many calls explain, had it these widths."""
        span = 1 << (self.widths if widths is None else widths)
        old, new = before.astype(np.int64), now.astype(np.int64)
        gain = (new - old) * np.sign(self.steps) % span
        most = MOST_SPEEDUP * np.abs(self.steps) * (calls // self.periods + 1)
        return (gain <= most) & (old // span == new // span)

    def follow(self, before: np.ndarray, now: np.ndarray, calls: int) -> np.ndarray:
        """Take note of the overflows between two readings. Says which did something else."""
        lost = ~self.kept_pace(before, now, calls)
        due = (self.calls_to_overflow(before) < calls) & (self.powers <= self.widths)
        narrower = (
            lost & due & self.kept_pace(before, now, calls, np.minimum(self.powers, WORD_BITS))
        )
        self.widths = np.where(narrower, self.powers, self.widths)
        gain = (now.astype(np.int64) - before) * np.sign(self.steps) % 2**WORD_BITS
        self.powers = self.powers + (due & (narrower | (gain > self._room(before))))
        return (lost & ~narrower) | (now == before)

    def _room(self, values: np.ndarray) -> np.ndarray:
        """What each can gain before its next overflow."""
        span = 1 << np.minimum(self.powers, WORD_BITS)
        low = values.astype(np.int64) % span
        return np.where(self.steps > 0, span - 1 - low, low)


def find_counters(
    snapshots: Sequence[tuple[np.ndarray, np.ndarray]], calls_made: int
) -> tuple[Counters, int, np.ndarray]:
    """From the nonzero words after each of some equal calls.

    Also gives the number of calls after which all other words repeat, and the places of those that
    neither repeat nor count.
    """
    places = np.unique(np.concatenate([each for each, _ in snapshots]))
    history = np.zeros((len(snapshots), places.size), np.uint32)
    for row, (own, values) in zip(history, snapshots, strict=True):
        row[np.searchsorted(places, own)] = values
    periods, steps = np.zeros(places.size, np.int64), np.zeros(places.size, np.int64)
    for period in reversed(PERIODS):
        gains = history[period:] - history[:-period]
        steady = (gains == gains[0]).all(axis=0)
        periods[steady], steps[steady] = period, gains[0, steady].view(np.int32)
    counting = steps != 0
    gained = np.abs(steps[counting]) * (calls_made // periods[counting] + 1)
    powers = np.minimum(np.ceil(np.log2(gained)).astype(np.int64), WORD_BITS)
    widths = np.full(powers.shape, WORD_BITS)
    counters = Counters(places[counting], periods[counting], steps[counting], powers, widths)
    cycle = math.lcm(2, *np.unique(periods[periods > 0]).tolist())
    return counters, cycle, places[periods == 0]
