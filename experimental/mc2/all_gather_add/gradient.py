from collections.abc import Collection

from torch import Tensor

from comm_ops.pytorch.collectives import agreed_way, all_gather, reduce_scatter


def gradient(
    d_c: Tensor, needs: Collection[str], group_name: str, d_gather_out: Tensor | None = None
) -> tuple[Tensor | None, Tensor]:
    if not agreed_way(group_name, d_c.device, needed="a" in needs):
        return None, d_c
    return reduce_scatter(d_c if d_gather_out is None else d_c + d_gather_out, group_name), d_c


def tangent(t_a: Tensor, t_b: Tensor, group_name: str) -> tuple[Tensor, Tensor]:
    t_gathered = all_gather(t_a, group_name)
    return t_gathered + t_b, t_gathered
