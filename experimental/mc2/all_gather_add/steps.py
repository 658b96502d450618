from functools import partial

import torch
from torch import Tensor

from comm_ops.bench.steps import Steps


def steps(a: Tensor, b: Tensor, c: Tensor, gather_out: Tensor, *, ranks: int) -> Steps:
    return Steps(send=a, receive=gather_out, after=partial(torch.add, gather_out, b, out=c))
