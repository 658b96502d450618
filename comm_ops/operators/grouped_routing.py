"""The counts of the grouped operators' cases: how each rank's rows are spread over the experts."""

import functools
import itertools
import random
from collections.abc import Sequence

from comm_ops.declaration.shapes import Sizes

ROUTINGS = ("uniform", "hot_expert", "starved_rank", "one_rank", "idle_experts", "idle_rank")

Counts = tuple[int, ...]


def by_global_expert(L: int, by_rank: Sequence[Sizes], routing: str, rank: int) -> Counts:
    """How many of this rank's M rows each expert of each rank has."""
    return _spread(by_rank[rank]["M"], len(by_rank), L, routing, rank)


def by_source(L: int, by_rank: Sequence[Sizes], routing: str, rank: int) -> Counts:
    """For each rank, how many of its rows each of this rank's experts has."""
    tables = (by_global_expert(L, by_rank, routing, source) for source in range(len(by_rank)))
    return tuple(count for table in tables for count in table[rank * L : (rank + 1) * L])


@functools.lru_cache(maxsize=1024)
def _spread(rows: int, ranks: int, local: int, routing: str, source: int) -> Counts:
    if not local or (routing == "idle_rank" and source == 0):
        return (0,) * (ranks * local)
    # Equal counts would hide a count that is read from the wrong place.
    draw = random.Random(source).random
    shares = [75 + int(50 * draw()) for _ in range(ranks * local)]
    last_rank = len(shares) - local
    if routing == "hot_expert":
        shares[-1] = sum(shares)
    elif routing == "starved_rank" and ranks > 1:
        shares[last_rank:] = [0] * local
    elif routing == "one_rank":
        shares[:last_rank] = [0] * last_rank
    elif routing == "idle_experts" and len(shares) > 1:
        shares[::2] = [0] * len(shares[::2])
    totals = list(itertools.accumulate(shares, initial=0))
    # Each rank rounds at other places, so that a few rows do not all meet at the same experts.
    shift = int(draw() * totals[-1])
    ends = [(rows * total + shift) // totals[-1] for total in totals]
    return tuple(end - start for start, end in itertools.pairwise(ends))
