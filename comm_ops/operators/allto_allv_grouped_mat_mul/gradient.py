from collections.abc import Collection, Sequence
from functools import partial

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import Way
from comm_ops.pytorch.counterparts import counterpart
from comm_ops.pytorch.grouped_gradient import Experts, local_gradient, local_tangent
from comm_ops.pytorch.linear_gradient import Gradients

# gmm_x is always saved: a peer's weights may need it.
SAVED_FOR = {"permute_out": ("gmm_weight",), "mm_x": ("mm_weight",)}


def gradient(
    operator: Operator,
    gmm_x: Tensor,
    gmm_weight: Tensor,
    mm_x: Tensor,
    mm_weight: Tensor,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    trans_gmm_weight: bool,
    trans_mm_weight: bool,
    permute_out: Tensor,
    permute_out_flag: bool,
    d_gmm_y: Tensor,
    d_mm_y: Tensor,
    needs: Collection[str],
    group_name: str,
    d_permute_out: Tensor | None = None,
) -> Gradients:
    experts = Experts(gmm_weight, trans_gmm_weight, send_counts, recv_counts, group_name)
    fused = partial(counterpart, operator, group_name=group_name)
    back = fused(
        "grouped_mat_mul_allto_allv",
        d_gmm_y,
        gmm_weight,
        send_counts=recv_counts,
        recv_counts=send_counts,
        trans_gmm_weight=not trans_gmm_weight,
    )
    d_x = None
    way = experts.way(needed="gmm_x" in needs, fusable=bool(back) and d_permute_out is None)
    if back and way is Way.FUSED:
        d_x = back()[0]
    elif way is Way.PLAIN:
        d_rows = experts.rows_gradient(d_gmm_y)
        d_x = experts.send_back(d_rows if d_permute_out is None else d_rows + d_permute_out)

    rows = permute_out
    if not permute_out_flag:
        # With weights that have no columns, the operator only brings the rows again.
        again = fused(
            "allto_allv_grouped_mat_mul",
            gmm_x,
            gmm_x.new_empty(gmm_weight.size(0), gmm_x.size(1), 0),
            send_counts=send_counts,
            recv_counts=recv_counts,
            permute_out_flag=True,
        )
        if way := experts.way(needed="gmm_weight" in needs, fusable=bool(again)):
            rows = again()[2] if again and way is Way.FUSED else experts.fetch(gmm_x)
    d_weights = experts.weights_gradient(rows, d_gmm_y) if "gmm_weight" in needs else None
    return d_x, d_weights, *local_gradient(mm_x, mm_weight, trans_mm_weight, d_mm_y, needs)


def tangent(
    gmm_x: Tensor,
    gmm_weight: Tensor,
    mm_x: Tensor,
    mm_weight: Tensor,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    trans_gmm_weight: bool,
    trans_mm_weight: bool,
    permute_out: Tensor | None,
    t_gmm_x: Tensor,
    t_gmm_weight: Tensor,
    t_mm_x: Tensor,
    t_mm_weight: Tensor,
    group_name: str,
) -> tuple[Tensor | None, ...]:
    experts = Experts(gmm_weight, trans_gmm_weight, send_counts, recv_counts, group_name)
    t_rows = experts.fetch(t_gmm_x)
    rows = experts.fetch(gmm_x) if permute_out is None else permute_out
    return (
        experts.tangent(rows, t_rows, t_gmm_weight),
        local_tangent(mm_x, mm_weight, trans_mm_weight, t_mm_x, t_mm_weight),
        None if permute_out is None else t_rows,
    )
