"""The formulas that the goldens of MoE dispatch and combine share. It needs only numpy.

Shared experts are numbered after the routed ones: with E routed experts, the first is E.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

ByRank = Sequence[np.ndarray]
INT8_LARGEST = 127
TIE_REACH = 0.54
"""The furthest that an int8 may lie from its unrounded value, which may pass through float16."""
ROUNDOFF = {"float16": 2.0**-11, "bfloat16": 2.0**-8}
MOST_SENTENCES = 3
Fault = TypeVar("Fault")


@dataclass(frozen=True)
class Placement:
    ranks: int
    routed: int
    shared: int
    shared_ranks: int

    @classmethod
    def of(cls, ranks: int, attributes: dict[str, int]) -> "Placement":
        shared_ranks = attributes["shared_expert_rank_num"]
        shared = attributes["shared_expert_num"] if shared_ranks else 0
        return cls(ranks, attributes["moe_expert_num"], shared, shared_ranks)

    def experts_on(self, rank: int) -> range:
        if rank < self.shared_ranks:
            first = self.routed + rank // (self.shared_ranks // self.shared)
            return range(first, first + 1)
        local = self.routed // (self.ranks - self.shared_ranks)
        return range((rank - self.shared_ranks) * local, (rank - self.shared_ranks + 1) * local)

    def serves(self, rank: int, source: int) -> bool:
        """The ranks that hold one shared expert divide the senders among them."""
        if rank >= self.shared_ranks:
            return True
        copies = self.shared_ranks // self.shared
        return rank % copies == source % copies

    def name(self, expert: int) -> str:
        routed = expert < self.routed
        return f"expert {expert}" if routed else f"shared expert {expert - self.routed}"

    def scale_row(self, expert: int) -> int:
        """Its row of the smoothing scales, where the shared experts come first."""
        return expert - self.routed if expert >= self.routed else expert + self.shared


def choices(
    placement: Placement, expert_ids: np.ndarray, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each token of a rank: its experts, the shared ones last, and which it goes to."""
    tokens = len(expert_ids)
    active = np.ones(expert_ids.shape, bool)
    if mask is not None:
        active &= mask if mask.ndim == 2 else mask[:, None]
    shared = np.tile(placement.routed + np.arange(placement.shared), (tokens, 1))
    to_shared = np.repeat(active.any(axis=1, keepdims=True), placement.shared, axis=1)
    return np.hstack([expert_ids, shared]), np.hstack([active, to_shared])


def arrivals(
    placement: Placement, expert_ids: ByRank, masks: ByRank | None, rank: int
) -> np.ndarray:
    """The expert, source rank and token of each row that `rank` receives, sorted by all three."""
    own, found = placement.experts_on(rank), [np.empty((0, 3), np.int64)]
    for source in (each for each in range(placement.ranks) if placement.serves(rank, each)):
        experts, active = choices(placement, expert_ids[source], masks[source] if masks else None)
        tokens, places = np.nonzero(active & (experts >= own.start) & (experts < own.stop))
        found.append(np.stack([experts[tokens, places], np.full_like(tokens, source), tokens], 1))
    rows = np.concatenate(found)
    return rows[np.lexsort(rows.T[::-1])]


def sent_rows(
    placement: Placement, arrived: np.ndarray, x: ByRank, scales: ByRank | None
) -> np.ndarray:
    """What each arrival holds before it is quantised. The sender applies its own scales."""
    rows = np.empty((len(arrived), x[0].shape[1]))
    for source in np.unique(arrived[:, 1]):
        theirs = arrived[:, 1] == source
        rows[theirs] = x[source][arrived[theirs, 2]]
        if scales is not None:
            rows[theirs] *= scales[source][list(map(placement.scale_row, arrived[theirs, 0]))]
    return rows


def quantised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row over its own scale, not yet rounded, and those scales. A row of zeros stays so."""
    scales = np.abs(rows).max(axis=-1, initial=0) / INT8_LARGEST
    return rows / np.where(scales == 0, 1, scales)[..., None], scales


def row_counts(expert_token_nums: np.ndarray, kind: int) -> np.ndarray:
    """The rows of each local expert. Kind 0 holds running totals."""
    return expert_token_nums if kind else np.diff(expert_token_nums, prepend=0)


@functools.cache
def expert_function(expert: int, hidden: int) -> np.ndarray:
    """Each expert reorders the columns in a way of its own, which no dtype has to round."""
    return np.random.RandomState(expert).permutation(hidden)


class Returns:
    """What comes back to one rank: for each of a token's experts, a row and its weight."""

    def __init__(
        self,
        x: ByRank,
        expert_ids: ByRank,
        scales: ByRank | None,
        x_active_mask: ByRank | None,
        expert_scales: ByRank,
        shared_expert_x: ByRank | None,
        *,
        rank: int,
        quant_mode: int,
        **attributes: Any,
    ) -> None:
        self.placement = placement = Placement.of(len(x), attributes)
        mask = x_active_mask[rank] if x_active_mask else None
        self.experts, self.active = choices(placement, expert_ids[rank], mask)
        self.top_k, self.weights = expert_ids[rank].shape[1], np.ones(self.experts.shape)
        self.weights[:, : self.top_k] = expert_scales[rank]
        self.own = shared_expert_x[rank] if shared_expert_x else None
        self._x, self._scales = x[rank], scales[rank] if scales else None
        self._quantised = bool(quant_mode)

    def sent(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each token as its expert at this place sees it, and how far a tie may move it."""
        rows = self._x
        if self._scales is not None:
            rows = rows * self._scales[list(map(self.placement.scale_row, self.experts[:, place]))]
        if not self._quantised:
            return rows, np.zeros_like(rows)
        steps, scales = quantised(rows)
        near_tie = np.abs(steps - np.rint(steps)) >= 1 - TIE_REACH
        return np.rint(steps) * scales[:, None], near_tie * scales[:, None]

    def through_experts(self, rows: np.ndarray, place: int) -> np.ndarray:
        """Zero for a token that is not sent there."""
        orders = [expert_function(expert, rows.shape[1]) for expert in self.experts[:, place]]
        results = np.take_along_axis(rows, np.array(orders, int).reshape(rows.shape), axis=1)
        return np.where(self.active[:, place, None], results, 0)

    def rows(self) -> Iterator[np.ndarray]:
        for place in range(self.experts.shape[1]):
            yield self.through_experts(self.sent(place)[0], place)


def summary(faults: Sequence[Fault], tell: Callable[[Fault], str]) -> str:
    """Tells the first few faults and counts the rest, since telling one can take a search."""
    more = len(faults) - MOST_SENTENCES
    told = "; ".join(map(tell, faults[:MOST_SENTENCES]))
    return told + (f"; and {more} more" if more > 0 else "")
