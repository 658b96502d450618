"""The golden of the whole chain: dispatch, a function for each expert, then combine."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_reference import (
    INT8_LARGEST,
    TIE_REACH,
    ByRank,
    Placement,
    choices,
    quantised,
    row_counts,
    summary,
)

ROUNDOFF = {"float16": 2.0**-11, "bfloat16": 2.0**-8}
SMALLEST_HALF = 2.0**-24
COMM_QUANT_BLOCK = 8


@functools.cache
def expert_function(expert: int, hidden: int) -> np.ndarray:
    """Each expert reorders the columns in a way of its own, which no dtype has to round."""
    return np.random.RandomState(expert).permutation(hidden)


def between_steps(
    outputs: Mapping[str, np.ndarray],
    *,
    rank: int,
    members: Sequence[int],
    quant_mode: int,
    expert_token_nums_type: int,
    **attributes: Any,
) -> dict[str, np.ndarray]:
    """What the experts do. The rows that they do not fill are NaN, and must not be read."""
    rows, start = outputs["expand_x"], 0
    results = np.full(rows.shape, np.nan)
    counts = row_counts(outputs["expert_token_nums"], expert_token_nums_type)
    experts = Placement.of(len(members), attributes).experts_on(rank)
    for expert, count in zip(experts, counts, strict=False):
        part = slice(start, start + count)
        factors = outputs["dynamic_scales"][part, None] if quant_mode else 1
        results[part] = (rows[part] * factors)[:, expert_function(expert, rows.shape[1])]
        start += count
    return {"expand_x": results}


class _Returns:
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
        self.weights = np.ones(self.experts.shape)
        self.weights[:, : expert_ids[rank].shape[1]] = expert_scales[rank]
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


def golden(*inputs: Any, **attributes: Any) -> np.ndarray:
    """It takes x, expert_ids, scales, x_active_mask, expert_scales and shared_expert_x."""
    returns = _Returns(*inputs, **attributes)
    total = np.zeros_like(inputs[0][attributes["rank"]])
    for place, rows in enumerate(returns.rows()):
        total += returns.weights[:, place, None] * rows
    if returns.own is not None:
        total += returns.own
    unsent = ~returns.active.any(axis=1, keepdims=True)
    return np.ma.masked_array(total, np.broadcast_to(unsent, total.shape))


def carried_error(
    *inputs: Any, dtypes: Mapping[str, str], comm_quant_mode: int, **attributes: Any
) -> dict[str, np.ndarray]:
    """What quantising adds: ties in dispatch, the experts' rounding, and an int8 way back."""
    if not (attributes["quant_mode"] or comm_quant_mode):
        return {}
    returns, roundoff = _Returns(*inputs, **attributes), ROUNDOFF[dtypes["x_out"]]
    total = np.zeros_like(attributes["outputs"]["x_out"])
    for place in range(returns.experts.shape[1]):
        sizes, ties = (np.abs(returns.through_experts(each, place)) for each in returns.sent(place))
        errors = ties + 1.01 * roundoff * (sizes + ties) + SMALLEST_HALF
        if comm_quant_mode:
            starts = np.arange(0, sizes.shape[1], COMM_QUANT_BLOCK)
            largest = np.maximum.reduceat(sizes + errors, starts, axis=1)
            largest = np.repeat(largest, COMM_QUANT_BLOCK, axis=1)[:, : sizes.shape[1]]
            errors += largest * (TIE_REACH / INT8_LARGEST + 2 * roundoff)
            errors += INT8_LARGEST * SMALLEST_HALF
        total += np.abs(returns.weights[:, place, None]) * errors
    return {"x_out": total}


def describe_fault(
    *inputs: Any,
    members: Sequence[int],
    actual: Mapping[str, np.ndarray],
    wrong: np.ndarray,
    **attributes: Any,
) -> str:
    returns, rank = _Returns(*inputs, **attributes), members[attributes["rank"]]
    rows = np.stack(list(returns.rows()), axis=1)
    results = actual["x_out"].astype(np.float64)
    sentences = []
    for token in np.flatnonzero(wrong.any(axis=1)).tolist():
        fault = _fault_of(returns, token, rows, results[token], wrong[token])
        sentences.append(f"token {token} of rank {rank} {fault}")
    return summary(sentences)


def _fault_of(
    returns: _Returns, token: int, rows: np.ndarray, result: np.ndarray, wrong: np.ndarray
) -> str:
    """Finds the weight that each expert's row really has in the token's result."""
    columns = f"is wrong in {wrong.sum()} of {wrong.size} columns, first in column {wrong.argmax()}"
    places = np.flatnonzero(returns.active[token])
    names = [returns.placement.name(expert) for expert in returns.experts[token, places]]
    terms, weights = rows[token, places], returns.weights[token, places]
    if returns.own is not None:
        names, weights = [*names, "shared_expert_x"], np.append(weights, 1)
        terms = np.vstack([terms, returns.own[token]])
    if np.isnan(result).all():
        return "has no result: it was never written, or made from rows that no expert filled"
    if not (np.isfinite(result).all() and np.isfinite(terms).all()) or wrong.mean() < 0.25:
        return columns
    noise = 0.02 * np.linalg.norm(weights[:, None] * terms)
    found = np.linalg.lstsq(terms.T, result, rcond=None)[0]
    if np.linalg.norm(found @ terms - result) <= noise:
        for name, weight, right, term in zip(names, found, weights, terms, strict=True):
            if abs(weight - right) * np.linalg.norm(term) > noise / 2:
                if abs(weight) < 0.05 * abs(right):
                    return f"never came back from {name}"
                return f"got the row of {name} with weight {weight:.3g}, not {right:.3g}"
        return columns
    # The least weight that a term can have and still be there is a fair share of its own.
    missing = [index for index, each in enumerate(found) if abs(each) < 0.3 * abs(weights[index])]
    for index in (each for each in missing if each < len(places)):
        sent = returns.sent(places[index])[0][token]
        for expert in range(returns.placement.routed + returns.placement.shared):
            other = sent[expert_function(expert, sent.size)]
            if (
                np.linalg.norm(weights @ terms + weights[index] * (other - terms[index]) - result)
                <= noise
            ):
                return f"came back from {returns.placement.name(expert)} in place of {names[index]}"
    if missing:
        return f"never came back from {names[missing[0]]}: another row stands in its place"
    return "holds a row that none of its experts returned"
