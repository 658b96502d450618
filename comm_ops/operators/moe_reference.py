"""The formulas that the goldens of MoE dispatch and combine share. It needs only numpy.

Shared experts are numbered after the routed ones: with E routed experts, the first is E.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

ByRank = Sequence[np.ndarray]
INT8_LARGEST = 127
TIE_REACH = 0.54
"""The furthest that an int8 may lie from its unrounded value, which may pass through float16."""
MOST_SENTENCES = 3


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


def quantised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row over its own scale, not yet rounded, and those scales. A row of zeros gives NaN."""
    scales = np.abs(rows).max(axis=-1, initial=0) / INT8_LARGEST
    return rows / scales[..., None], scales


def row_counts(expert_token_nums: np.ndarray, kind: int) -> np.ndarray:
    """The rows of each local expert. Kind 0 holds running totals."""
    return expert_token_nums if kind else np.diff(expert_token_nums, prepend=0)


def summary(sentences: Iterable[str]) -> str:
    listed = list(sentences)
    more = len(listed) - MOST_SENTENCES
    return "; ".join(listed[:MOST_SENTENCES]) + (f"; and {more} more" if more > 0 else "")
