"""Who waits for whom, and so which ranks a stalled job is waiting for."""

from collections.abc import Sequence

from comm_ops.control.counted_group import Kind
from comm_ops.job.state import RankState

Edges = dict[int, set[int]]


def wait_edges(states: Sequence[RankState], kind: Kind) -> Edges:
    """By rank, the ranks that it waits for: in an operator (`data`), or in the harness."""
    counts = {
        state.rank: {(each["name"], each["kind"]): each["entered"] for each in state.waits.meetings}
        for state in states
        if state.waits
    }
    edges: Edges = {}
    for state in states:
        if state.waits is None or state.status is not None:
            continue
        awaited = set(state.waits.waiting_for) if kind == "data" else set()
        for meeting in state.waits.meetings:
            if meeting["kind"] != kind:
                continue
            for member in meeting["members"]:
                if member in counts:
                    behind = counts[member].get((meeting["name"], kind), 0) < meeting["entered"]
                else:
                    behind = meeting["inside"]
                if behind:
                    awaited.add(member)
        if awaited := awaited - {state.rank}:
            edges[state.rank] = awaited
    return edges


def all_edges(states: Sequence[RankState]) -> Edges:
    return {**wait_edges(states, "control"), **wait_edges(states, "data")}


def waiting_ranks(states: Sequence[RankState]) -> set[int]:
    inside = {
        state.rank
        for state in states
        if state.waits and any(meeting["inside"] for meeting in state.waits.meetings)
    }
    return inside | set(all_edges(states))


def holdouts(states: Sequence[RankState]) -> list[int]:
    """The ranks to blame for a stall, by the strongest evidence there is."""
    busy = [state for state in states if state.at_work]
    waiting = waiting_ranks(states)
    candidates = (
        [state.rank for state in states if not state.joined or state.silent],
        [state.rank for state in states if state.condition == "stopped"],
        # A rank that skipped a call waits in the harness for those that wait in the call.
        _awaited_only(wait_edges(states, "data")),
        [state.rank for state in busy if state.waits is None],
        _awaited_only(all_edges(states)),
        [state.rank for state in busy if state.rank not in waiting],
        [state.rank for state in busy],
    )
    suspects = next((ranks for ranks in candidates if ranks), [])
    # Counts say nothing of a send or a receive, but the stack does.
    return [rank for rank in suspects if not _is_in_torch_distributed(states[rank])] or suspects


def _is_in_torch_distributed(state: RankState) -> bool:
    return "/torch/distributed/" in state.stack.partition("\n")[0]


def _awaited_only(edges: Edges) -> list[int]:
    return sorted(set().union(*edges.values()) - set(edges))
