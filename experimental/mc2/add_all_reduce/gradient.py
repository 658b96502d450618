from torch import Tensor

from comm_ops.pytorch.collectives import all_reduce_gradient, all_reduce_tangent


def gradient(d_c: Tensor, group_name: str, all_reduce_backward: str) -> tuple[Tensor, Tensor]:
    d_term = all_reduce_gradient(d_c, group_name, all_reduce_backward)
    return d_term, d_term


def tangent(t_a: Tensor, t_b: Tensor, group_name: str, all_reduce_backward: str) -> Tensor:
    return all_reduce_tangent(t_a + t_b, group_name, all_reduce_backward)
