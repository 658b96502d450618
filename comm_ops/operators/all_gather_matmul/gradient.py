from torch import Tensor

from comm_ops.pytorch.collectives import reduce_scatter
from comm_ops.pytorch.linear_gradient import linear_gradient


def gradient(
    x2: Tensor,
    bias: Tensor | None,
    gather_out: Tensor,
    d_output: Tensor,
    d_gather_out: Tensor,
    group_name: str,
) -> tuple[Tensor, Tensor, Tensor | None]:
    d_gathered, d_x2, d_bias = linear_gradient(gather_out, x2, bias, d_output)
    return reduce_scatter(d_gathered + d_gather_out, group_name), d_x2, d_bias
