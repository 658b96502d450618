"""The golden of the whole chain: dispatch, a function for each expert, then combine."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_combine_faults import describe_fault
from comm_ops.operators.moe_reference import (
    INT8_LARGEST,
    ROUNDOFF,
    TIE_REACH,
    Placement,
    Returns,
    expert_function,
    row_counts,
)

__all__ = ["between_steps", "carried_error", "describe_fault", "golden"]

SMALLEST_HALF = 2.0**-24
COMM_QUANT_BLOCK = 8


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


def golden(*inputs: Any, **attributes: Any) -> np.ndarray:
    """It takes x, expert_ids, scales, x_active_mask, expert_scales and shared_expert_x."""
    returns = Returns(*inputs, **attributes)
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
    returns, roundoff = Returns(*inputs, **attributes), ROUNDOFF[dtypes["x_out"]]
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
