"""Plain collectives for gradient.py files, in the form that torch.compile can trace."""

import torch

from comm_ops.pytorch.groups import member_group

_functional = torch.ops._c10d_functional


def all_gather(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    """Every rank's tensor, joined along axis 0."""
    group = member_group(group_name)
    arguments = (tensor.contiguous(), group.size(), group.group_name)
    return _functional.wait_tensor(_functional.all_gather_into_tensor(*arguments))


def all_reduce(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    arguments = (tensor.contiguous(), "sum", member_group(group_name).group_name)
    return _functional.wait_tensor(_functional.all_reduce(*arguments))


def reduce_scatter(tensor: torch.Tensor, group_name: str) -> torch.Tensor:
    """This rank's row block of the sum."""
    group = member_group(group_name)
    arguments = (tensor.contiguous(), "sum", group.size(), group.group_name)
    return _functional.wait_tensor(_functional.reduce_scatter_tensor(*arguments))
