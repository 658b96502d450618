"""The `wrapping` sequence: calls made as a kernel's window counters overflow.

Equal calls show which words count. Those are then moved on to what a long run would leave, one
power of two at a time, so that a narrow counter or a ring's index shows its own end before it could
be moved past it. A call that fails just after a move says that the move was wrong, not the kernel.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.control.group import Group
from comm_ops.control.progress import PeerError
from comm_ops.harness.counters import PERIODS, WORD_BITS, Counters, find_counters
from comm_ops.harness.trial import Findings, Inconclusive
from comm_ops.harness.window_words import WindowWords
from comm_ops.results import Problem

WARM_UP_CALLS = max(PERIODS)
WATCHED_CALLS = 3 * max(PERIODS)
CONTROL_CALLS = 2
# A kernel may overflow a call or two early, in a sum that it does not store.
CALLS_BEFORE = CONTROL_CALLS + 3
CALLS_AFTER = 4

Run = Callable[[Call, bool], Findings]
"""Makes one call and checks it. With True, what the sanitizer finds is not reported."""


class _Failed(Exception):
    """A call failed on some rank."""


class Wrapping:
    def __init__(self, calls: list[Call], run: Run, words: WindowWords, group: Group) -> None:
        self._calls, self._run, self._words, self._group = calls, run, words, group
        self._made = 0
        self._skipped = 0
        self._situation = ""
        self._found = Findings()
        self._wide: np.ndarray = np.zeros(0, bool)

    def run(self) -> Findings:
        try:
            counters, cycle = self._watch()
            self._wide = np.zeros(counters.places.shape, bool)
            while self._pass_next_power(counters, cycle):
                pass
        except _Failed:
            if self._situation and self._found.failed:
                self._found.problems.insert(0, Problem("counter", self._situation))
            return self._found
        except PeerError as error:
            if not self._situation:
                raise
            raise PeerError(f"{self._situation}\n{error}", error.culprits) from None
        count = sum(self._group.all_gather(counters.places.size))
        total = self._made + self._skipped
        self._found.notes.append(f"{count} counting words wrapped, as they would in {total} calls")
        return self._found

    def _watch(self) -> tuple[Counters, int]:
        self._call(WARM_UP_CALLS, vary=False)
        snapshots = []
        for _ in range(WATCHED_CALLS):
            self._call(1, vary=False)
            snapshots.append(self._words.nonzero())
        counters, cycle, irregular = find_counters(snapshots, self._made)
        self._give_up_if(irregular, "neither repeats nor advances evenly in equal calls")
        if not any(self._group.all_gather(counters.places.size)):
            raise Inconclusive("no word of the windows advances from call to call")
        return counters, math.lcm(*self._group.all_gather(cycle))

    def _pass_next_power(self, counters: Counters, cycle: int) -> bool:
        """False once every counter has wrapped."""
        waits = counters.calls_to_overflow(self._words.read(counters.places))
        first = int(waits.argmin()) if np.isfinite(waits).any() else None
        mine = None
        if first is not None:
            place = self._words.describe(int(counters.places[first]))
            mine = [int(waits[first]), int(counters.powers[first]), place]
        due = [each for each in self._group.all_gather(mine) if each]
        if not due:
            return False
        wait, power, place = min(due)
        leap = max(wait - CALLS_BEFORE, 0) // cycle * cycle
        self._move(counters, leap)
        before, made = self._words.read(counters.places), self._made
        upper = self._words.read(counters.places + 1)
        if leap:
            self._control(counters, before, power)
        self._situation = (
            f"the counter at {place} passes 2^{power} in about call {made + wait - leap}, "
            f"as it would after {made + self._skipped + wait - leap} calls on one communicator"
        )
        self._call(wait - leap - (self._made - made) + cycle + CALLS_AFTER, vary=True)
        # Other data may have left some flags alone.
        self._call(cycle, vary=False)
        unwrapped = counters.powers <= counters.widths
        lost = counters.follow(before, self._words.read(counters.places), self._made - made)
        carried = self._words.read(counters.places + 1) != upper
        carried &= (counters.places % 2 == 0) & ~np.isin(counters.places + 1, counters.places)
        self._wide |= carried & unwrapped & (counters.powers > WORD_BITS)
        behind = counters.powers < np.minimum(counters.widths + 1, WORD_BITS - 1)
        everyone = self._group.all_gather([bool(lost.any()), bool(behind.any())])
        if any(each for each, _ in everyone) and not any(each for _, each in everyone):
            # The kernel has its own way to start again at the top, and it worked.
            return False
        self._give_up_if(counters.places[lost], f"stops advancing evenly near 2^{power}")
        return True

    def _move(self, counters: Counters, calls: int) -> None:
        values, carries = counters.after(self._words.read(counters.places), calls)
        upper = counters.places[self._wide] + 1
        carried = self._words.read(upper) + carries[self._wide]
        places = np.concatenate([counters.places, upper])
        self._words.write(places, np.concatenate([values, carried]))
        self._skipped += calls

    def _control(self, counters: Counters, moved: np.ndarray, power: int) -> None:
        """These calls are still short of the overflow."""
        for _ in range(CONTROL_CALLS):
            try:
                failed = self._run(self._next_call(vary=True), True).failed
            except PeerError:
                failed = True
            if any(self._group.all_gather(failed)):
                raise Inconclusive(
                    f"a call failed once the window's counters were moved to just under 2^{power}. "
                    "They may have a smaller range, or a partner outside the window"
                )
        kept = counters.kept_pace(moved, self._words.read(counters.places), CONTROL_CALLS)
        self._give_up_if(counters.places[~kept], "is set from a counter outside the window")

    def _call(self, count: int, *, vary: bool) -> None:
        for _ in range(count):
            judged = self._found.judged
            self._found = self._run(self._next_call(vary=vary), False)
            self._found.judged |= {name: True for name in judged if judged[name]}
            if any(self._group.all_gather(self._found.failed)):
                raise _Failed

    def _next_call(self, *, vary: bool) -> Call:
        number, self._made = self._made, self._made + 1
        if not vary:
            return self._calls[0]
        return dataclasses.replace(self._calls[number % len(self._calls)], number=number)

    def _give_up_if(self, places: np.ndarray, what: str) -> None:
        mine = self._words.describe(int(places[0])) if places.size else None
        if place := next(filter(None, self._group.all_gather(mine)), None):
            raise Inconclusive(f"the window's counters cannot be moved: the word at {place} {what}")
