import torch
from torch import Tensor

from comm_ops.bench.steps import Steps
from comm_ops.operators.torch_product import product_into


def steps(x1: Tensor, x2: Tensor, bias: Tensor | None, output: Tensor, *, ranks: int) -> Steps:
    whole, send = x1.new_empty(x1.shape[0], x2.shape[1]), torch.empty_like(output)
    multiply, blocks = product_into(whole, x1, x2, bias), whole.tensor_split(ranks, dim=1)

    def multiply_and_pack() -> None:
        multiply()
        torch.cat(blocks, out=send)

    return Steps(before=multiply_and_pack, send=send, receive=output)
