"""What the gradients of MoE dispatch and combine share. Each calls the pair again."""

import torch

from comm_ops.declaration import Operator
from comm_ops.pytorch.kernels import kernel_and_soc
from comm_ops.pytorch.torch_ops import OPERATORS


def require_own_pair(operator: Operator, device: torch.device) -> None:
    """Other kernels promise neither the same row order twice, nor to take calls in any order."""
    pair = (OPERATORS["moe_distribute_dispatch_v2"], OPERATORS["moe_distribute_combine_v2"])
    is_ours = operator in pair and all(each.bundled for each in pair)
    if not is_ours or kernel_and_soc(operator, device)[0] != "cpu":
        raise NotImplementedError(
            f"comm_ops.{operator.name} has no gradient here: only the CPU kernels of the bundled "
            "MoE pair have one. Call it under torch.no_grad(), or detach its inputs"
        )


def refuse_quantised(operator: Operator, attribute: str, mode: int) -> None:
    if mode:
        raise NotImplementedError(
            f"comm_ops.{operator.name} has no gradient with {attribute} = {mode}: use "
            f"{attribute}=0, call it under torch.no_grad(), or detach its inputs"
        )
