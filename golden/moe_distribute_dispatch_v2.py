from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_dispatch_faults import describe_fault
from comm_ops.operators.moe_reference import (
    ByRank,
    Placement,
    arrivals,
    quantised,
    row_counts,
    sent_rows,
)

__all__ = ["canonical", "describe_fault", "golden", "make_inputs"]


def make_inputs(
    rng: np.random.Generator,
    sizes: Mapping[str, int],
    *,
    rank: int,
    shared_rng: np.random.Generator,
    shapes: Mapping[str, tuple[int, ...]],
    routing: str = "uniform",
    **attributes: Any,
) -> dict[str, np.ndarray]:
    tokens, placement = sizes["Bs"], Placement.of(sizes["R"], attributes)
    # Each token takes the K experts that it likes best. All ranks single out the same ones.
    liking = rng.random((tokens, placement.routed))
    chosen = placement.experts_on(int(shared_rng.integers(placement.shared_ranks, sizes["R"])))
    if routing == "hot_expert":
        liking[:, shared_rng.choice(chosen)] += 1
    elif routing != "uniform":
        liking[:, chosen] += 1 if routing == "one_rank" else -1
    inputs = {"expert_ids": rng.permuted(np.argsort(-liking)[:, : sizes["K"]], axis=1)}
    if "scales" in shapes:
        inputs["scales"] = rng.uniform(0.5, 2, shapes["scales"])
    if len(shapes.get("x_active_mask", ())) == 2:
        # Now and then a whole token is left out, which must not reach the shared experts either.
        kept = rng.random((tokens, 1)) < 0.85
        inputs["x_active_mask"] = kept & (rng.random(shapes["x_active_mask"]) < 0.7)
    else:
        inputs["x_active_mask"] = np.arange(tokens) < rng.integers(tokens + 1)
    return inputs


def golden(
    x: ByRank,
    expert_ids: ByRank,
    scales: ByRank | None,
    x_active_mask: ByRank | None,
    expert_scales: ByRank | None,
    *,
    rank: int,
    sizes: Mapping[str, int],
    quant_mode: int,
    expert_token_nums_type: int,
    **attributes: Any,
) -> tuple[np.ndarray | None, ...]:
    """Rows are packed by expert, then source rank, then token. Those after them are undefined."""
    placement = Placement.of(len(x), attributes)
    arrived = arrivals(placement, expert_ids, x_active_mask, rank)
    rows = sent_rows(placement, arrived, x, scales)
    dynamic_scales = np.ma.masked_all(sizes["A"])
    if quant_mode:
        rows, dynamic_scales[: len(rows)] = quantised(rows)
    counts = np.array([(arrived[:, 0] == expert).sum() for expert in placement.experts_on(rank)])
    expert_token_nums = counts if expert_token_nums_type else np.cumsum(counts)
    return rows, dynamic_scales, None, expert_token_nums, None, None, None


def canonical(
    expand_x: np.ndarray,
    dynamic_scales: np.ndarray,
    *others: np.ndarray,
    expected: Sequence[np.ndarray],
    expert_token_nums_type: int,
    quant_mode: int,
) -> tuple[np.ndarray, ...]:
    """An expert's rows may come in any order, so each goes where the golden has the one like it.

    Sorting would not do: a quantised row may differ from the golden's by one at a tie.
    """
    if quant_mode:
        # A row of zeros has scale 0, so any int8 values restore it. A mask could not say so,
        # since it would stay at the golden's place of that row.
        expand_x[np.ma.filled(dynamic_scales, 1)[: len(expand_x)] == 0] = 0
    ends = np.cumsum(row_counts(expected[3], expert_token_nums_type))
    order = np.arange(len(dynamic_scales))
    for start, end in zip([0, *ends], ends, strict=False):
        part = slice(start, end)
        if quant_mode:
            theirs = _points(expected[0][part], expected[1][part])
            order[part] = start + _nearest_each(
                theirs, _points(expand_x[part], dynamic_scales[part])
            )
        else:
            order[part] = start + _equal_each(expected[0][part], expand_x[part])
    return expand_x[order[: len(expand_x)]], dynamic_scales[order], *others


def _equal_each(targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each target, a row of its own: an equal one, or else one of those left over."""
    places: dict[bytes, list[int]] = {}
    for place, row in enumerate(np.asarray(rows)):
        places.setdefault(row.tobytes(), []).append(place)
    equal = [(places.get(row.tobytes()) or [-1]).pop(0) for row in np.asarray(targets)]
    paired = np.array(equal, int)
    paired[paired < 0] = np.setdiff1d(np.arange(len(rows)), paired)
    return paired


def _points(rows: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A quantised row and its scale as a point. One step counts as much as 0.1% of the scale."""
    logarithms = np.nan_to_num(np.log(np.ma.filled(scales, 0)), nan=0, posinf=0, neginf=0)
    return np.column_stack([np.ma.filled(rows, 0), 1000 * logarithms])


def _nearest_each(targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each target, a point of its own. The closest pairs are settled first."""
    squares = np.square(targets).sum(axis=1)[:, None] + np.square(points).sum(axis=1)
    distances = squares - 2 * targets @ points.T
    paired = np.zeros(len(targets), np.int64)
    for target in np.argsort(distances.min(axis=1, initial=np.inf)):
        paired[target] = distances[target].argmin()
        distances[:, paired[target]] = np.inf
    return paired
