import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(
    x1: Tensor, x2: Tensor, bias: Tensor | None, output: Tensor, alltoall_out: Tensor, *, ranks: int
) -> Steps:
    received = torch.empty_like(x1)
    multiply, blocks = product_into(output, alltoall_out, x2, bias), received.tensor_split(ranks)

    def join_and_multiply() -> None:
        torch.cat(blocks, dim=1, out=alltoall_out)
        multiply()

    return Steps(send=x1, receive=received, after=join_and_multiply)
