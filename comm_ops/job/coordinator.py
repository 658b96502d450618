"""The one process of a job that hears from all supervisors, and gives the verdict.

Under `comm-ops run` it is that command itself. Under a bare launcher it is forked by rank 0's
supervisor into a session of its own, where the launcher's clean-up does not reach it.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from comm_ops.control.progress import OPENING
from comm_ops.errors import EXIT_PASS, EXIT_USAGE, UsageError
from comm_ops.job import blame
from comm_ops.job.blame import Diagnosis
from comm_ops.job.channel import Message
from comm_ops.job.deadlines import call_seconds, connect_seconds, stall_seconds, start_seconds
from comm_ops.job.ledger import Ledger
from comm_ops.job.position import EXITING, STARTING, Position
from comm_ops.job.signals import SignalQueue
from comm_ops.job.state import Failure, RankState, Waits
from comm_ops.job.switchboard import Switchboard
from comm_ops.job.waiting import waiting_ranks
from comm_ops.options import RunOptions
from comm_ops.records import from_json
from comm_ops.results import JobResult, RankResult, RunPlan
from comm_ops.streams import note_lost_output, take_lost_output

_POLL_SECONDS = 0.5
_MOST_MISSED_POLLS = 10
_ANSWER_SECONDS = 3.0
# After a failure: how long the others get to finish their case, or to fail alike.
_SETTLE_SECONDS = 3.0
_LATE_JOIN_SECONDS = 30.0
_STOP_SECONDS = 15.0


class Reporting(Protocol):
    def case_finished(self, result: JobResult) -> None: ...

    def finish(self, result: JobResult) -> None:
        """Show and store the verdict, with its message."""

    def refused(self, result: JobResult) -> None:
        """Store the verdict of a job that a usage error ended. The job prints that error."""


@dataclass(frozen=True)
class Outcome:
    status: int
    """The exit status of `comm-ops`."""
    result: JobResult


class Coordinator:
    def __init__(
        self,
        options: RunOptions,
        size: int,
        switchboard: Switchboard,
        signals: SignalQueue,
        launcher_is_alive: Callable[[], bool],
        reporter: Reporting | None,
    ) -> None:
        self.states = [RankState(rank) for rank in range(size)]
        self.signal = 0
        self._timeout = options.timeout
        self._switchboard = switchboard
        self._signals = signals
        self._launcher_is_alive = launcher_is_alive
        self._reporter = reporter
        self._ledger = Ledger(options, size)
        self._disagreement: Diagnosis | None = None
        self._stalled_seconds = 0.0
        self._owe_status: set[int] = set()
        self._owe_waits: set[int] = set()
        self._stopped: set[int] = set()

    def watch(self, refusal: str | None = None) -> Diagnosis | None:
        """Follow the job to its end and stop its workers. None if all ended in good order.

        With a `refusal`, the job ends as soon as all ranks are there to be told.
        """
        if refusal:
            self._await_latecomers()
        diagnosis = Diagnosis(EXIT_USAGE, refusal) if refusal else self._follow()
        self._switchboard.send_to_all("stop")
        for state in self.states:
            if state.silent:
                self._switchboard.wake(state.rank)
        # What a worker prints should come before the verdict, not in the middle of it.
        answering = {state.rank for state in self._connected() if not state.silent}
        self._hear_until(lambda: answering <= self._stopped, _STOP_SECONDS)
        return diagnosis

    def conclude(self, diagnosis: Diagnosis | None) -> Outcome:
        """Report the verdict, and only then let the supervisors exit."""
        result = self._ledger.result
        if diagnosis:
            status = self._ledger.abandon(diagnosis, self.states).status
        elif self._reporter or result.plans:
            status = self._ledger.conclude().status
        else:
            status = max(state.status or EXIT_PASS for state in self.states)
            result.verdict = "pass" if status == EXIT_PASS else "fail"
        status = deliver(status, result, self._reporter)
        self._switchboard.send_to_all("exit", status=status)
        return Outcome(status, result)

    def _follow(self) -> Diagnosis | None:
        limit = call_seconds(self._timeout)
        interval = min(_POLL_SECONDS, limit / 4)
        while True:
            began = time.monotonic()
            self._poll(depth=1 if self._stalled_seconds >= interval else 0)
            # Counted before listening, since any progress heard meanwhile resets it.
            self._stalled_seconds += interval
            self._hear_until(lambda: self._all_exited() or self._in_trouble(), interval)
            if self._all_exited() and not self._disagreement:
                return None
            if self._in_trouble() or not self._launcher_is_alive():
                return self._investigate()
            if time.monotonic() - began > interval + _ANSWER_SECONDS:
                # We were held up ourselves, by Ctrl-Z or a full pipe, and so maybe were the ranks.
                self._stalled_seconds = 0.0
            if self._stalled_seconds >= self._limit() and self._still_stalled():
                return blame.blame_hang(self.states, self._limit())

    def _limit(self) -> float:
        # The last word of a rank that has since gone silent does not count.
        heard = [state for state in self.states if state.missed_polls < _MOST_MISSED_POLLS]
        at_either_end = any(each.position.stage in (STARTING, OPENING, EXITING) for each in heard)
        limits = [stall_seconds(self._timeout, self._ledger.result.device)]
        if at_either_end and not self._any_stopped():
            limits = [start_seconds(self._timeout)]
        if any(each.position.connecting for each in heard) and not self._any_stopped():
            limits.append(connect_seconds(self._timeout))
        return max(limits)

    def _still_stalled(self) -> bool:
        self._survey(depth=1)
        if self._stalled_seconds == 0 or self._in_trouble():
            return False
        self._survey(depth=2)
        return not self._in_trouble()

    def _await_latecomers(self) -> None:
        # A supervisor that came after the verdict would wait for a coordinator that is gone.
        self._hear_until(lambda: self._all_joined() or self._is_being_ended(), _LATE_JOIN_SECONDS)

    def _investigate(self) -> Diagnosis:
        # Asked at once: a launcher that ends later does so because of the failure.
        launcher_was_alive = self._launcher_is_alive()
        self._await_latecomers()
        deadline = time.monotonic() + _SETTLE_SECONDS
        while not self.signal and not self._disagreement and launcher_was_alive:
            self._survey(depth=1)
            if self._has_settled() or time.monotonic() > deadline:
                break
            self._hear_until(lambda: False, 0.05)
        if self.signal:
            return blame.interruption(self.signal)
        if self._disagreement:
            return self._disagreement
        if self._only_peer_errors():
            self._survey(depth=2)
        return blame.blame_failure(self.states, launcher_is_alive=launcher_was_alive)

    def _has_settled(self) -> bool:
        """Whether waiting longer could still change who is blamed, or which cases are done."""
        if any(state.signal for state in self.states):
            return all(state.signal or state.exited for state in self._connected())
        waiting = waiting_ranks(self.states)
        busy = any(state.at_work and state.rank not in waiting for state in self.states)
        return not busy and not self._only_peer_errors()

    def _only_peer_errors(self) -> bool:
        failures = [state.failure for state in self.states if state.failure]
        unexplained = all(failure.kind == "peer" and not failure.culprits for failure in failures)
        return unexplained and not self._is_being_ended()

    def _survey(self, depth: int) -> None:
        """Get fresh answers from all ranks, and note who gives none."""
        expected = {state.rank for state in self._connected() if not state.silent}
        self._hear_until(lambda: not self._owe_status & expected, _ANSWER_SECONDS)
        expected -= self._owe_status
        self._poll(depth)

        def all_answered() -> bool:
            able = {
                each.rank for each in self.states if each.at_work and each.condition != "stopped"
            }
            return bool(self.signal) or not (self._owe_status | self._owe_waits & able) & expected

        self._hear_until(all_answered, _ANSWER_SECONDS)
        for state in self._connected():
            state.silent = state.rank in self._owe_status
            if state.silent or (state.rank in self._owe_waits and state.at_work):
                state.waits = None

    def _poll(self, depth: int) -> None:
        for state in self._connected():
            state.missed_polls = state.missed_polls + 1 if state.rank in self._owe_status else 0
            if not state.missed_polls:
                self._switchboard.send(state.rank, "poll", depth=depth)
                self._owe_status.add(state.rank)
                if depth:
                    self._owe_waits.add(state.rank)

    def _hear_until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and (left := deadline - time.monotonic()) > 0:
            for rank, message in self._switchboard.hear(min(left, _POLL_SECONDS), self._signals):
                self._handle(self.states[rank], message)
            self.signal = self.signal or next(iter(self._signals.take()), 0)

    def _handle(self, state: RankState, message: Message) -> None:
        kind = message["kind"]
        progressed = True
        if kind == "status":
            progressed = self._note_status(state, message)
        elif kind == "waits":
            waits = Waits(**message["waits"])
            progressed = waits.counters != state.counters and bool(state.counters)
            state.waits, state.counters = waits, waits.counters
            self._owe_waits.discard(state.rank)
        elif kind == "hello":
            state.joined, state.host = True, message["host"]
            if self._all_joined() and self._switchboard.spans_hosts:
                for each in self.states:
                    hosts = self._switchboard.hosts_of(each.rank)
                    self._switchboard.send(each.rank, "connect", hosts=hosts)
        elif kind == "plan":
            self._ledger.announce(state.rank, from_json(RunPlan, message["plan"]))
            self._disagreement = self._ledger.disagreement()
        elif kind == "result":
            result = from_json(RankResult, message["result"])
            if self._ledger.record(state.rank, message["case"], result) and self._reporter:
                self._reporter.case_finished(self._ledger.result)
        elif kind == "done":
            state.status = message["status"]
            if complaint := message.get("lost_output"):
                note_lost_output(complaint)
            if all(each.status is not None for each in self.states):
                self._switchboard.send_to_all("release")
        elif kind == "exited":
            state.exited = True
        elif kind == "failure":
            if state.failure is None or state.failure.kind == "peer":
                state.failure = from_json(Failure, message["failure"])
        elif kind == "signal":
            state.signal = message["number"]
        elif kind == "stopped":
            self._stopped.add(state.rank)
        elif kind == "lost":
            state.lost, state.waits = message["order"], None
            self._stopped.add(state.rank)
            self._owe_status.discard(state.rank)
        if progressed:
            self._stalled_seconds = 0.0

    def _note_status(self, state: RankState, message: Message) -> bool:
        """Whether it shows progress, or a good reason for having none."""
        before, pages_before = state.position, state.loaded_pages
        state.position = Position(**message["position"])
        state.condition = message["condition"]
        state.loaded_pages = max(pages_before, message["loaded_pages"])
        state.stack = message["stack"] or state.stack
        state.silent = False
        if message["asked"]:
            self._owe_status.discard(state.rank)
        return (
            state.position.steps != before.steps
            or 0 < pages_before < state.loaded_pages
            or state.condition in ("debugged", "compiling")
            or (state.position.unhurried and not self._any_stopped())
        )

    def _any_stopped(self) -> bool:
        return any(state.condition == "stopped" for state in self.states)

    def _connected(self) -> list[RankState]:
        return [state for state in self.states if state.joined and state.lost is None]

    def _all_joined(self) -> bool:
        return all(state.joined for state in self.states)

    def _all_exited(self) -> bool:
        return all(state.exited for state in self.states)

    def _is_being_ended(self) -> bool:
        told = any(state.signal or state.lost is not None for state in self.states)
        return told or bool(self.signal) or not self._launcher_is_alive()

    def _in_trouble(self) -> bool:
        failed = any(each.failure or each.signal or each.lost is not None for each in self.states)
        return failed or bool(self.signal or self._disagreement)


def deliver(status: int, result: JobResult, reporter: Reporting | None) -> int:
    """Print and store a verdict. Returns the exit status, which lost output may change."""
    refused = status == EXIT_USAGE
    losses = []
    try:
        if reporter:
            (reporter.refused if refused else reporter.finish)(result)
    except UsageError as error:
        losses.append(str(error))
    losses += filter(None, [take_lost_output()])
    if result.message and (refused or not reporter):
        print(f"comm-ops: error: {result.message}", file=sys.stderr)
    if losses and not refused:
        complaint = f"{'; '.join(losses)} (the job's verdict is {result.verdict})"
        print(f"comm-ops: error: {complaint}", file=sys.stderr)
    sys.stderr.flush()
    # A wrong result or a crash is the greater news.
    return status or (EXIT_USAGE if losses else EXIT_PASS)
