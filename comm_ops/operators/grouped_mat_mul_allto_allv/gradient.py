from collections.abc import Collection, Sequence

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import Way
from comm_ops.pytorch.counterparts import counterpart
from comm_ops.pytorch.grouped_gradient import Experts, local_gradient, local_tangent
from comm_ops.pytorch.linear_gradient import Gradients

SAVED_FOR = {"gmm_x": ("gmm_weight",), "mm_x": ("mm_weight",)}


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
    d_y: Tensor,
    d_mm_y: Tensor,
    needs: Collection[str],
    group_name: str,
) -> Gradients:
    experts = Experts(gmm_weight, trans_gmm_weight, recv_counts, send_counts, group_name)
    back = counterpart(
        operator,
        "allto_allv_grouped_mat_mul",
        d_y,
        gmm_weight,
        group_name,
        send_counts=recv_counts,
        recv_counts=send_counts,
        trans_gmm_weight=not trans_gmm_weight,
        permute_out_flag=True,
    )
    needed = "gmm_x" in needs or "gmm_weight" in needs
    way = experts.way(needed=needed, fusable=bool(back) and "gmm_x" in needs)
    d_x = None
    if back and way is Way.FUSED:
        d_x, _, d_products = back()
    elif way is not Way.SKIPPED:
        d_products = experts.fetch(d_y)
        d_x = experts.rows_gradient(d_products) if "gmm_x" in needs else None
    d_weights = experts.weights_gradient(gmm_x, d_products) if "gmm_weight" in needs else None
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
    t_gmm_x: Tensor,
    t_gmm_weight: Tensor,
    t_mm_x: Tensor,
    t_mm_weight: Tensor,
    group_name: str,
) -> tuple[Tensor, Tensor | None]:
    experts = Experts(gmm_weight, trans_gmm_weight, recv_counts, send_counts, group_name)
    return (
        experts.send_back(experts.tangent(gmm_x, t_gmm_x, t_gmm_weight)),
        local_tangent(mm_x, mm_weight, trans_mm_weight, t_mm_x, t_mm_weight),
    )
