from torch import Tensor

from comm_ops.pytorch.collectives import reduce_scatter


def gradient(d_c: Tensor, d_gather_out: Tensor, group_name: str) -> tuple[Tensor, Tensor]:
    return reduce_scatter(d_c + d_gather_out, group_name), d_c
