"""Explanations that involve other ranks or other calls. Each is tried by running the golden."""

import itertools
from collections.abc import Iterator

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.inputs import has_whole_inputs
from comm_ops.checking.evidence import Evidence, Pattern
from comm_ops.checking.reference import Reference
from comm_ops.declaration import Input

# Beyond this many ranks, the searches that grow with its square are left out.
FEW_RANKS = 8


def another_call(evidence: Evidence) -> Pattern | None:
    """The whole result, or only what came from peers, belongs to another call."""
    reference = evidence.reference
    for name, call in evidence.other_calls:
        key = "later_call" if name.startswith("a later") else "previous_call"
        theirs = Reference(call, reference.block, reference.rank, like=reference.expected)
        if evidence.explained_by(theirs):
            return Pattern(key, f"equals {name}")
    everyone = range(len(evidence.call.members))
    peers = [rank for rank in everyone if rank != reference.rank]
    suspects = [[rank] for rank in everyone] if len(everyone) <= FEW_RANKS else []
    for name, call in evidence.other_calls[:2]:
        key = "later_call" if name.startswith("a later") else "previous_call"
        for ranks in [*suspects, *([peers] if len(peers) > 1 else []), list(everyone)]:
            for inputs in _input_sets(evidence):
                if evidence.explained_by(_taken_from(evidence, call, inputs, ranks)):
                    whose = _whose(evidence, ranks)
                    return Pattern(key, f"{whose} {_named(inputs)} is stale: it equals {name}")
    return None


def misplaced_shards(evidence: Evidence) -> Pattern | None:
    members, own = evidence.call.members, evidence.reference.rank
    for inputs in _input_sets(evidence) if evidence.ranks_are_alike else ():
        order = _shard_order(evidence, inputs)
        for each in [order] if order else _swaps(evidence):
            if evidence.explained_by(_reordered(evidence, inputs, each)):
                return _describe_order(each, members)
    for rank in range(len(members)):
        if rank != own and evidence.explained_by(evidence.suppose(rank=rank)):
            first, second = sorted((members[own], members[rank]))
            text = f"shards of ranks {first} and {second} swapped or misrouted"
            return Pattern("swapped", f"{text}: this is rank {members[rank]}'s result")
    return None


def input_miscounted(evidence: Evidence) -> Pattern | None:
    """An input such as a bias is left out, or added once where every rank should add its own."""
    ranks, own = len(evidence.call.members), evidence.reference.rank
    for tensor in evidence.variable[1:]:
        without = _scaled(evidence, [tensor], range(ranks), 0)
        # Without a factor the whole product vanishes, which says nothing about that factor.
        if not without.expected[evidence.output.name].any() or _is_factor(evidence, tensor):
            continue
        if evidence.explained_by(without):
            return Pattern("left_out", f"{tensor.name} is left out")
        if not evidence.output.reduced or ranks == 1:
            continue
        if tensor.replicated:
            if evidence.explained_by(_scaled(evidence, [tensor], range(ranks), ranks)):
                return Pattern("counted_per_rank", f"{tensor.name} is counted once per rank")
            continue
        for kept in dict.fromkeys((own, 0)):
            others = [rank for rank in range(ranks) if rank != kept]
            if evidence.explained_by(_scaled(evidence, [tensor], others, 0)):
                return Pattern("counted_once", f"{tensor.name} is counted once, not once per rank")
    return None


def share_miscounted(evidence: Evidence) -> Pattern | None:
    members, own = evidence.call.members, evidence.reference.rank
    if len(members) == 1:
        return None
    shares = [inputs for inputs in _input_sets(evidence) if evidence.variable[0] in inputs]
    for inputs in shares:
        for key, times, fault in (("missing", 0, "missing"), ("twice", 2, "counted twice")):
            found = [
                members[rank]
                for rank in range(len(members))
                if evidence.explained_by(_scaled(evidence, inputs, [rank], times))
            ]
            if len(found) == 1:
                return Pattern(f"share_{key}", f"rank {found[0]}'s share {fault}")
        peers = [rank for rank in range(len(members)) if rank != own]
        if evidence.explained_by(_scaled(evidence, inputs, peers, 0)):
            return Pattern("share_missing", "every other rank's share missing")
    return None


def _input_sets(evidence: Evidence) -> list[list[Input]]:
    """The sets of inputs that might make up what one rank contributes."""
    own = [tensor for tensor in evidence.variable if not tensor.replicated]
    sets = [own[:1], own[:1] + [tensor for tensor in own[1:] if tensor.optional], own]
    return [each for index, each in enumerate(sets) if each and each not in sets[:index]]


def _is_factor(evidence: Evidence, tensor: Input) -> bool:
    """Whether zeroing it has the same effect as zeroing the first input."""
    everyone, name = range(len(evidence.call.members)), evidence.output.name
    first = _scaled(evidence, evidence.variable[:1], everyone, 0).expected[name]
    return np.array_equal(first, _scaled(evidence, [tensor], everyone, 0).expected[name], True)


def _scaled(
    evidence: Evidence,
    inputs: list[Input] | tuple[Input, ...],
    ranks: range | list[int],
    times: int,
) -> Reference:
    return evidence.scaling(lambda tensor, rank: times if tensor in inputs and rank in ranks else 1)


def _taken_from(evidence: Evidence, call: Call, inputs: list[Input], ranks: list[int]) -> Reference:
    def supply(tensor: Input, rank: int) -> np.ndarray:
        return evidence.input(tensor, rank, call if tensor in inputs and rank in ranks else None)

    return evidence.suppose(supply, whole=has_whole_inputs(call))


def _reordered(evidence: Evidence, inputs: list[Input], order: list[int]) -> Reference:
    return evidence.suppose(
        lambda tensor, rank: evidence.input(tensor, order[rank] if tensor in inputs else rank)
    )


def _shard_order(evidence: Evidence, inputs: list[Input]) -> list[int] | None:
    """For each shard of the output, the rank whose data it holds; None if one holds nobody's."""
    if evidence.sources is None:
        return None
    ranks = len(evidence.call.members)
    order = list(range(ranks))
    unplaced = set(np.unique(evidence.sources[evidence.wrong]).tolist())
    for rank in range(ranks):
        supposed = _reordered(evidence, inputs, [rank] * ranks)
        unexplained = supposed.wrong(evidence.output, evidence.actual) & evidence.wrong
        for shard in unplaced - set(np.unique(evidence.sources[unexplained]).tolist()):
            order[shard] = rank
            unplaced.remove(shard)
    return None if unplaced else order


def _swaps(evidence: Evidence) -> Iterator[list[int]]:
    ranks = len(evidence.call.members)
    if evidence.sources is None and not evidence.output.reduced and ranks <= FEW_RANKS:
        for first, second in itertools.combinations(range(ranks), 2):
            order = list(range(ranks))
            order[first], order[second] = second, first
            yield order


def _describe_order(order: list[int], members: tuple[int, ...]) -> Pattern:
    moved = [(members[shard], members[rank]) for shard, rank in enumerate(order) if shard != rank]
    if sorted(order) != list(range(len(order))):
        shard, rank = moved[0]
        more = f", and {len(moved) - 1} more like it" if len(moved) > 1 else ""
        text = f"rank {shard}'s share missing: rank {rank}'s is in its place, counted twice{more}"
        return Pattern("share_replaced", text)
    if len(moved) == 2:
        return Pattern("swapped", f"shards of ranks {moved[0][0]} and {moved[1][0]} swapped")
    ranks = ", ".join(str(members[rank]) for rank in order)
    return Pattern("misordered", f"shards swapped into the order of ranks {ranks}")


def _whose(evidence: Evidence, ranks: list[int]) -> str:
    if len(ranks) == len(evidence.call.members):
        return "every rank's"
    return f"rank {evidence.call.members[ranks[0]]}'s" if len(ranks) == 1 else "the other ranks'"


def _named(inputs: list[Input]) -> str:
    return inputs[0].name if len(inputs) == 1 else "share"
