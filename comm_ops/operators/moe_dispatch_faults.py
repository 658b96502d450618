"""Tells what a wrong output of MoE dispatch means for the tokens."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_reference import (
    INT8_LARGEST,
    TIE_REACH,
    ByRank,
    Placement,
    arrivals,
    choices,
    quantised,
    row_counts,
    sent_rows,
    summary,
)

SCALE_TOLERANCE = 1e-5
GLANCE = 64
"""This many columns are enough to rule out most rows when looking for one."""


def describe_fault(
    x: ByRank,
    expert_ids: ByRank,
    scales: ByRank | None,
    x_active_mask: ByRank | None,
    expert_scales: ByRank | None,
    *,
    rank: int,
    members: Sequence[int],
    output: str,
    actual: Mapping[str, np.ndarray],
    quant_mode: int,
    expert_token_nums_type: int,
    **attributes: Any,
) -> str:
    placement = Placement.of(len(x), attributes)
    arrived, experts = (
        arrivals(placement, expert_ids, x_active_mask, rank),
        placement.experts_on(rank),
    )
    counts = np.array([(arrived[:, 0] == expert).sum() for expert in experts])
    forms = (np.cumsum(counts), counts)
    said = actual.get("expert_token_nums", forms[expert_token_nums_type])
    claimed = row_counts(said, expert_token_nums_type)
    if output == "expert_token_nums":
        if np.array_equal(said, forms[1 - expert_token_nums_type]):
            held = "running totals" if expert_token_nums_type else "plain counts"
            return f"it holds {held}, but expert_token_nums_type is {expert_token_nums_type}"
        return summary(
            np.flatnonzero(claimed != counts).tolist(),
            lambda at: (
                f"{placement.name(experts[at])} has a count of {claimed[at]}, "
                f"but the tokens routed to it number {counts[at]}"
            ),
        )
    if "expand_x" not in actual:
        return ""
    # Rows belong to the experts that the operator says, if it says anything possible.
    possible = (claimed >= 0).all() and claimed.sum() <= len(actual["expand_x"])
    owners = np.repeat(experts, claimed if possible else counts)
    senders = _Senders(placement, members, x, expert_ids, scales, x_active_mask, bool(quant_mode))
    delivery = _Delivery(senders, arrived, owners, actual["expand_x"])
    wrong_scales = delivery.tell_scales(actual[output]) if output == "dynamic_scales" else ""
    return wrong_scales or delivery.tell_rows()


class _Senders:
    """The inputs of all ranks, and the rows that they make or might make."""

    def __init__(
        self,
        placement: Placement,
        members: Sequence[int],
        x: ByRank,
        expert_ids: ByRank,
        scales: ByRank | None,
        masks: ByRank | None,
        quantises: bool,
    ) -> None:
        self.placement, self.members, self.quantises = placement, members, quantises
        self.x, self.expert_ids, self.scales, self.masks = x, expert_ids, scales, masks

    def name(self, source: int, token: int) -> str:
        return f"token {token} of rank {self.members[source]}"

    def rows(self, arrived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these arrivals, not yet rounded, and their scales."""
        rows = sent_rows(self.placement, arrived, self.x, self.scales)
        return quantised(rows) if self.quantises else (rows, np.ones(len(rows)))

    def agree(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        same = (rows == others) | (np.isnan(rows) & np.isnan(others))
        return same | (np.abs(rows - others) <= (TIE_REACH if self.quantises else 0))

    def equal(self, rows: np.ndarray, row: np.ndarray) -> np.ndarray:
        """The indices of the `rows` that are `row`."""
        likely = np.flatnonzero(self.agree(rows[:, :GLANCE], row[:GLANCE]).all(axis=1))
        return likely[self.agree(rows[likely], row).all(axis=1)]

    def origin(self, row: np.ndarray, expert: int) -> tuple[int, int] | None:
        """The rank and token that would give the expert this row."""
        for source, tokens in enumerate(self.x):
            every = np.array([(expert, source, token) for token in range(len(tokens))], int)
            for token in self.equal(self.rows(every.reshape(-1, 3))[0], row):
                return source, int(token)
        return None

    def is_masked(self, expert: int, source: int, token: int) -> bool:
        mask = self.masks[source] if self.masks else None
        experts, active = choices(self.placement, self.expert_ids[source], mask)
        return bool((~active[token] & (experts[token] == expert)).any())

    def smoothing_row(self, source: int, token: int, rows: np.ndarray) -> int | None:
        """The row of scales that turns the token into one of `rows`."""
        if self.scales is None:
            return None
        smoothed = quantised(self.x[source][token] * self.scales[source])[0]
        return next((at for at, row in enumerate(smoothed) if self.equal(rows, row).size), None)


class _Delivery:
    """Pairs the rows that a rank should have received with those that it holds."""

    def __init__(
        self, senders: _Senders, arrived: np.ndarray, owners: np.ndarray, expand_x: np.ndarray
    ) -> None:
        self.senders, self.arrived, self.owners = senders, arrived, owners
        self.wanted, self.scales = senders.rows(arrived)
        self.held = expand_x[: len(owners)].astype(np.float64)
        self.row_of = np.full(len(arrived), -1)
        self.free = np.ones(len(owners), bool)
        self._pair(senders.equal)
        self.faulty = np.flatnonzero(self.row_of < 0)
        self._pair(_resembling)

    def _pair(self, find: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        for expert in np.unique(self.owners):
            rows = np.flatnonzero(self.owners == expert)
            held = self.held[rows]
            for arrival in np.flatnonzero((self.arrived[:, 0] == expert) & (self.row_of < 0)):
                found = rows[find(held, self.wanted[arrival])]
                for row in found[self.free[found]][:1]:
                    self.row_of[arrival], self.free[row] = row, False

    def tell_rows(self) -> str:
        if self.faulty.size:
            return summary(self.faulty.tolist(), self._tell_faulty)
        return summary(np.flatnonzero(self.free).tolist(), self._tell_unwanted)

    def tell_scales(self, dynamic_scales: np.ndarray) -> str:
        paired = np.flatnonzero(self.row_of >= 0)
        wrong = paired[~_close(dynamic_scales[self.row_of[paired]], self.scales[paired])]
        return summary(wrong.tolist(), lambda at: self._tell_scale(at, dynamic_scales))

    def _names(self, arrival: int) -> tuple[str, str]:
        expert, source, token = self.arrived[arrival]
        return self.senders.name(source, token), self.senders.placement.name(expert)

    def _tell_faulty(self, arrival: int) -> str:
        senders, wanted = self.senders, self.wanted[arrival]
        (expert, source, token), (name, target) = self.arrived[arrival], self._names(arrival)
        used = senders.smoothing_row(source, token, self.held[self.owners == expert])
        if used not in (None, right := senders.placement.scale_row(expert)):
            return f"{name} reached {target} smoothed with row {used} of scales, not row {right}"
        if self.row_of[arrival] >= 0:
            return (
                f"{name} reached {target} {self._damage(self.held[self.row_of[arrival]], wanted)}"
            )
        chosen = (*senders.expert_ids[source][token], expert)
        strays = [
            each for each in self.owners[senders.equal(self.held, wanted)] if each not in chosen
        ]
        where = f": it is among the rows of {senders.placement.name(strays[0])}" if strays else ""
        return f"{name} never reached {target}{where}"

    def _damage(self, row: np.ndarray, wanted: np.ndarray) -> str:
        if self.senders.quantises:
            # A value that is all but whole may fall to either side.
            if (np.abs(row - np.trunc(wanted)) <= (np.abs(wanted - np.rint(wanted)) < 1e-3)).all():
                return "rounded towards zero"
            stretched = np.minimum(wanted * 128 / INT8_LARGEST, INT8_LARGEST)
            if self.senders.agree(row, stretched).all():
                return f"scaled to a largest magnitude of 128, not {INT8_LARGEST}"
        wrong = ~self.senders.agree(row, wanted)
        return (
            f"with {wrong.sum()} of {wrong.size} values wrong, the first at column {wrong.argmax()}"
        )

    def _tell_unwanted(self, row: int) -> str:
        expert = self.owners[row]
        target = self.senders.placement.name(expert)
        origin = self.senders.origin(self.held[row], expert)
        if origin is None:
            return f"{target} got row {row}, which is no token of this call"
        reached = f"{self.senders.name(*origin)} reached {target}"
        if (self.arrived == (expert, *origin)).all(axis=1).any():
            return f"{reached} twice"
        if self.senders.is_masked(expert, *origin):
            return f"{reached}, though x_active_mask leaves it out"
        return f"{reached} on this rank, where it is not routed"

    def _tell_scale(self, arrival: int, dynamic_scales: np.ndarray) -> str:
        name, target = self._names(arrival)
        got, right = float(dynamic_scales[self.row_of[arrival]]), self.scales[arrival]
        told = f"{name} reached {target} with scale {got:.6g}, not {right:.6g}"
        if _close(got * 128, right * INT8_LARGEST):
            return f"{told}: that is its largest magnitude over 128, not {INT8_LARGEST}"
        if _close(got * right, 1):
            return f"{told}: that is the reciprocal"
        for other in np.flatnonzero(_close(got, self.scales)).tolist():
            return f"{told}: that is the scale of {self._names(other)[0]}"
        return told


def _close(values: Any, wanted: Any) -> np.ndarray:
    return np.isclose(values, wanted, rtol=SCALE_TOLERANCE, atol=0, equal_nan=True)


def _resembling(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The indices of the `rows` that are this token's with a fault, the most alike first."""
    sample = slice(None, None, max(1, wanted.size // (4 * GLANCE)))
    rows, wanted = rows[:, sample], wanted[sample]
    # Against each value's own size, or all the small values of two tokens would count as alike.
    alike = (np.abs(rows - wanted) <= 0.1 * np.abs(wanted))[:, wanted != 0].sum(axis=1)
    best = np.argsort(-alike, kind="stable")
    return best[alike[best] > 0.45 * np.count_nonzero(wanted)]
