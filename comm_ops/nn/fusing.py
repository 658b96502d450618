"""Whether a fused matmul can serve a layer, by the limits that its declaration gives."""

import functools

import torch
from torch import Tensor

from comm_ops.declaration.shapes import RANKS, Sizes
from comm_ops.nn.split import Split
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.kernels import kernel_and_soc
from comm_ops.pytorch.npu import host_count
from comm_ops.pytorch.torch_ops import OPERATORS


def can_fuse(name: str, weight: Tensor, split: Split) -> bool:
    """All ranks get the same answer. An operator needs the same shapes on all of them."""
    columns, depth = weight.shape
    return split.is_even and _is_constant_within_limits(
        name, weight.device, weight.dtype, depth, columns, split.group, split.ranks
    )


@torch.compiler.assume_constant_result
def _is_constant_within_limits(*call: object) -> bool:
    """torch.compile would trace through the cache."""
    return _is_within_limits(*call)


@functools.cache
def _is_within_limits(
    name: str,
    device: torch.device,
    dtype: torch.dtype,
    depth: int,
    columns: int,
    group: str,
    ranks: int,
) -> bool:
    if device.type not in ("cpu", "npu"):
        return False
    operator = OPERATORS[name]
    kernel, soc = kernel_and_soc(operator, device) if device.type == "npu" else ("cpu", None)
    # The number of rows changes from call to call, and no practical one is excluded.
    sizes = Sizes({RANKS: ranks, "M": ranks, "K": depth, "N": columns})
    if operator.excludes(kernel, soc, str(dtype).removeprefix("torch."), sizes):
        return False
    if ranks > 1 and any(each.needs_one_host(ranks) for each in operator.limits_on(kernel, soc)):
        return host_count(member_group(group)) == 1
    return True
