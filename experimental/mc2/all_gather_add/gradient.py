from torch import Tensor

from comm_ops.pytorch.collectives import all_gather, reduce_scatter


def gradient(d_c: Tensor, d_gather_out: Tensor, group_name: str) -> tuple[Tensor, Tensor]:
    return reduce_scatter(d_c + d_gather_out, group_name), d_c


def tangent(t_a: Tensor, t_b: Tensor, group_name: str) -> tuple[Tensor, Tensor]:
    t_gathered = all_gather(t_a, group_name)
    return t_gathered + t_b, t_gathered
