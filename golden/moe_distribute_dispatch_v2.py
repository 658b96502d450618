from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_reference import (
    TIE_REACH,
    ByRank,
    Placement,
    arrivals,
    quantised,
    row_counts,
    summary,
)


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
    rows = _rows(placement, arrived, x, scales)
    expand_x = np.ma.masked_all((sizes["A"], sizes["H"]))
    dynamic_scales = np.ma.masked_all(sizes["A"])
    if quant_mode:
        rows, dynamic_scales[: len(rows)] = quantised(rows)
    expand_x[: len(rows)] = rows
    counts = np.array([(arrived[:, 0] == expert).sum() for expert in placement.experts_on(rank)])
    expert_token_nums = counts if expert_token_nums_type else np.cumsum(counts)
    return expand_x, dynamic_scales, None, expert_token_nums, None, None, None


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
    ends = np.cumsum(row_counts(expected[3], expert_token_nums_type))
    order = np.arange(len(expand_x))
    for start, end in zip([0, *ends], ends, strict=False):
        part = slice(start, end)
        if quant_mode:
            theirs = _points(expected[0][part], expected[1][part])
            order[part] = start + _nearest_each(
                theirs, _points(expand_x[part], dynamic_scales[part])
            )
        else:
            order[part] = start + _equal_each(expected[0][part], expand_x[part])
    return expand_x[order], dynamic_scales[order], *others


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
    arrived = arrivals(placement, expert_ids, x_active_mask, rank)
    experts = placement.experts_on(rank)
    counts = np.array([(arrived[:, 0] == expert).sum() for expert in experts])
    said = actual.get("expert_token_nums", counts if expert_token_nums_type else np.cumsum(counts))
    claimed = row_counts(said, expert_token_nums_type)
    if output == "expert_token_nums":
        if np.array_equal(said, np.cumsum(counts) if expert_token_nums_type else counts):
            held = "running totals" if expert_token_nums_type else "plain counts"
            return f"it holds {held}, but expert_token_nums_type is {expert_token_nums_type}"
        return summary(
            f"{placement.name(expert)} is said to have {count} tokens, but {right} are routed to it"
            for expert, count, right in zip(experts, claimed, counts, strict=True)
            if count != right
        )
    if "expand_x" not in actual:
        return ""
    rows = _rows(placement, arrived, x, scales)
    wanted, wanted_scales = quantised(rows) if quant_mode else (rows, None)
    # Rows belong to the experts that the operator says, if it says anything possible.
    possible = (claimed >= 0).all() and claimed.sum() <= len(actual["expand_x"])
    owners = np.repeat(experts, claimed if possible else counts)
    held_rows = actual["expand_x"][: len(owners)].astype(np.float64)
    sentences, taken = [], np.zeros(len(owners), bool)
    for index, (expert, source, token) in enumerate(arrived):
        name, target = f"token {token} of rank {members[source]}", placement.name(expert)
        errors = _differences(held_rows, wanted[index], TIE_REACH if quant_mode else 0)
        wrong = errors.sum(axis=1)
        here = np.flatnonzero((owners == expert) & ~taken)
        best = here[wrong[here].argmin()] if here.size else None
        if best is not None and not wrong[best]:
            taken[best] = True
            if wanted_scales is not None and output == "dynamic_scales":
                got, right = actual[output][best], wanted_scales[index]
                if not abs(got - right) <= 1e-5 * right:
                    sentences.append(
                        f"{name} reached {target} with scale {got:.6g}, not {right:.6g}"
                    )
        elif output != "expand_x":
            continue
        elif best is not None and _resembles(held_rows[best], wanted[index]):
            taken[best] = True
            sentences.append(
                f"{name} reached {target} with {wrong[best]} of {errors.shape[1]} values wrong, "
                f"the first at column {errors[best].argmax()}"
            )
        else:
            chosen = set(expert_ids[source][token])
            strays = [each for each in owners[wrong == 0] if each not in (*chosen, expert)]
            where = f": it is among the rows of {placement.name(strays[0])}" if strays else ""
            sentences.append(f"{name} never reached {target}{where}")
    if output == "expand_x" and not sentences:
        sentences = [
            f"{placement.name(owners[row])} got row {row}, which no rank should have sent it"
            for row in np.flatnonzero(~taken)
        ]
    return summary(sentences)


def _rows(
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
    logarithms = np.nan_to_num(np.log(np.asarray(scales)), nan=0, posinf=0, neginf=0)
    return np.column_stack([np.asarray(rows), 1000 * logarithms])


def _nearest_each(targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each target, a point of its own. The closest pairs are settled first."""
    squares = np.square(targets).sum(axis=1)[:, None] + np.square(points).sum(axis=1)
    distances = squares - 2 * targets @ points.T
    paired = np.zeros(len(targets), np.int64)
    for target in np.argsort(distances.min(axis=1, initial=np.inf)):
        paired[target] = distances[target].argmin()
        distances[:, paired[target]] = np.inf
    return paired


def _differences(rows: np.ndarray, wanted: np.ndarray, slack: float) -> np.ndarray:
    same = (rows == wanted) | (np.isnan(rows) & np.isnan(wanted))
    return ~(same | (np.abs(rows - wanted) <= slack))


def _resembles(row: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether it is this token's row with a fault, and not another token's."""
    close = np.abs(row - wanted) <= 0.05 * np.abs(np.nan_to_num(wanted)).max()
    return bool(close.mean() > 0.45)
