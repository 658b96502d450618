from collections.abc import Collection

from torch import Tensor

from comm_ops.pytorch.collectives import agreed_way, all_gather, reduce_scatter


def gradient(d_c: Tensor, needs: Collection[str], group_name: str) -> tuple[Tensor | None, Tensor]:
    if not agreed_way(group_name, d_c.device, needed="a" in needs):
        return None, d_c
    return all_gather(d_c, group_name), d_c


def tangent(t_a: Tensor, t_b: Tensor, group_name: str) -> Tensor:
    return reduce_scatter(t_a, group_name) + t_b
