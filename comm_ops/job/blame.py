"""Deciding which ranks a failed job is due to, and saying so once."""

import signal
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from comm_ops.errors import EXIT_CRASH, EXIT_USAGE
from comm_ops.job.processes import signal_name
from comm_ops.job.state import Failure, RankState
from comm_ops.job.waiting import Edges, all_edges, holdouts, waiting_ranks
from comm_ops.reports.wording import name_ranks

DOCTOR_HINT = "`comm-ops doctor` checks that ranks can connect."
# What a library does to its own process when a peer is gone.
_KNOCK_ON_SIGNALS = (signal.SIGABRT, signal.SIGPIPE)


@dataclass(frozen=True)
class Diagnosis:
    status: int
    message: str
    culprits: list[int] = field(default_factory=list)


def interruption(number: int) -> Diagnosis:
    cause = "its launcher or terminal is gone" if number == signal.SIGHUP else signal_name(number)
    return Diagnosis(128 + number, f"the job was interrupted: {cause}")


def blame_failure(states: Sequence[RankState], *, launcher_is_alive: bool = True) -> Diagnosis:
    """For a job in which some rank failed, vanished, or was told to end."""
    if not launcher_is_alive:
        return interruption(signal.SIGHUP)
    return (
        _vanished(states)
        or _crashed(states)
        or _refused(states)
        or _signalled(states)
        or _peers(states)
    )


def blame_hang(states: Sequence[RankState], seconds: float) -> Diagnosis:
    # With none left at work, it is the shutdown that hangs.
    culprits = holdouts(states) or [state.rank for state in states if not state.exited]
    waiters = [state.rank for state in states if state.at_work and state.rank not in culprits]
    who = name_ranks(culprits)
    if waiters:
        cause = f"{name_ranks(waiters)} waited for {who}, which never arrived"
    else:
        cause = f"{who} got stuck"
    lines = [f"hang: no progress for {seconds:g} s; {cause}", *_describe(states)]
    lines.append(f"If it is only slow, raise --timeout. {DOCTOR_HINT}")
    return Diagnosis(EXIT_CRASH, "\n".join(lines), culprits)


def _vanished(states: Sequence[RankState]) -> Diagnosis | None:
    """The launcher ends every rank once one is gone, so only the first to go is to blame."""
    first = next((state for state in states if state.lost == 0), None)
    if first is None:
        return None
    absent = [state.rank for state in states if not state.joined]
    if absent and all(state.lost is not None for state in states if state.joined):
        return _never_joined(absent)
    if first.signal:
        return None
    message = (
        f"rank {first.rank} vanished: the process that the launcher started for it was killed "
        "(SIGKILL), or its host is gone"
    )
    return Diagnosis(EXIT_CRASH, message, [first.rank])


def _crashed(states: Sequence[RankState]) -> Diagnosis | None:
    crashed = _failed(states, "death", "exception")
    dead = _failed(states, "death")
    if any(failure.signal not in _KNOCK_ON_SIGNALS for _, failure in dead):
        crashed = [pair for pair in crashed if pair[1].signal not in _KNOCK_ON_SIGNALS]
    if not crashed:
        return None
    lines = []
    failures = {state.rank: failure for state, failure in crashed}
    for alike in _group([state for state, _ in crashed], lambda state: repr(state.failure)):
        failure = failures[alike[0].rank]
        who = name_ranks(state.rank for state in alike)
        lines.append(f"{who} {failure.summary} in {alike[0].position}")
        lines += [textwrap.indent(failure.detail, "  ")] if failure.detail else []
    return Diagnosis(EXIT_CRASH, "\n".join(lines), sorted(failures))


def _refused(states: Sequence[RankState]) -> Diagnosis | None:
    refused = _failed(states, "usage")
    if not refused:
        return None
    message = refused[0][1].summary
    ranks = [state.rank for state, _ in refused]
    # Ranks that are still on their way would probably have met the same error.
    fine = waiting_ranks(states) | {state.rank for state in states if state.status is not None}
    if fine - set(ranks) and not refused[0][1].any_rank:
        return Diagnosis(EXIT_USAGE, f"{name_ranks(ranks)}: {message}", ranks)
    return Diagnosis(EXIT_USAGE, message)


def _signalled(states: Sequence[RankState]) -> Diagnosis | None:
    numbers = {state.rank: state.signal for state in states if state.signal}
    if not numbers:
        return None
    number = min(numbers.values())
    if all(state.signal or state.exited or not state.joined for state in states):
        absent = [state.rank for state in states if not state.joined]
        return (
            _never_joined(absent) if absent and number == signal.SIGTERM else interruption(number)
        )
    cause = "lost their launcher" if number == signal.SIGHUP else f"received {signal_name(number)}"
    return Diagnosis(EXIT_CRASH, f"{name_ranks(numbers)} {cause}", sorted(numbers))


def _peers(states: Sequence[RankState]) -> Diagnosis:
    """Only errors that point at other ranks: a disagreement, a device's timeout, a broken link."""
    failed = _failed(states, "peer")
    for _, failure in failed:
        if failure.culprits:
            return Diagnosis(EXIT_CRASH, failure.detail, failure.culprits)
    state, failure = failed[0]
    culprits = holdouts(states) or [each.rank for each, _ in failed]
    lines = [f"rank {state.rank} {failure.summary}: {failure.detail}", *_describe(states)]
    return Diagnosis(EXIT_CRASH, "\n".join([*lines, DOCTOR_HINT]), culprits)


def _never_joined(ranks: list[int]) -> Diagnosis:
    message = f"the launcher ended the job before {name_ranks(ranks)} had joined it"
    return Diagnosis(EXIT_CRASH, message, ranks)


def _failed(states: Sequence[RankState], *kinds: str) -> list[tuple[RankState, Failure]]:
    return [(each, each.failure) for each in states if each.failure and each.failure.kind in kinds]


def _describe(states: Sequence[RankState]) -> list[str]:
    """Each rank's place and stack. Ranks that are alike share an entry."""
    edges = all_edges(states)
    entries = {state.rank: _entry(state, edges) for state in states}
    return [
        f"  {name_ranks(state.rank for state in alike)}: {entries[alike[0].rank]}"
        for alike in _group(states, lambda state: entries[state.rank])
    ]


def _entry(state: RankState, edges: Edges) -> str:
    if not state.joined:
        return "never joined the job"
    if state.silent:
        return (
            f"host {state.host} does not answer (is the link down?); last seen in {state.position}"
        )
    notes = [str(state.position)]
    if state.condition == "stopped":
        notes.append("stopped by a signal")
    elif state.rank in edges:
        notes.append(f"waits for {name_ranks(edges[state.rank])}")
    elif state.at_work and state.waits is None:
        notes.append("stuck in code that holds the GIL")
    lines = [*(state.waits.details if state.waits else ()), *state.stack.splitlines()]
    return "\n      ".join(["; ".join(notes), *(lines if state.at_work else ())])


def _group(states: Sequence[RankState], key: Callable[[RankState], str]) -> list[list[RankState]]:
    groups: dict[str, list[RankState]] = {}
    for state in states:
        groups.setdefault(key(state), []).append(state)
    return list(groups.values())
