"""The Autograd kernel of the plain collectives. Each is linear, with another as its transpose."""

from typing import Any

import torch
from torch import Tensor

from comm_ops.pytorch import collectives
from comm_ops.pytorch.autograd_kernels import (
    apply_node,
    below_autograd,
    is_dual,
    is_plain_call,
    outer_tangents,
    under_torch_func,
)
from comm_ops.pytorch.ordering import current_tracer, never_recomputed

_ours = torch.ops.comm_ops_collectives
_PAIRS = {
    "all_gather": "reduce_scatter",
    "all_reduce": "all_reduce",
    "all_to_all": "all_to_all",
    "copy_to_group": "reduce_from_group",
    "scatter_to_group": "gather_from_group",
}
_TRANSPOSES = _PAIRS | {second: first for first, second in _PAIRS.items()}


def of_collective(
    name: str, keys: Any, tensor: Tensor, group_name: str, origin: Tensor | None, *counts: Any
) -> Tensor:
    if is_plain_call(keys, (tensor,)):
        with torch._C._AutoDispatchBelowAutograd():
            return collectives.real(name, tensor, group_name, origin, *counts)
    below = below_autograd(getattr(_ours, name).default, keys, (group_name, origin, *counts))
    recorded = torch.is_grad_enabled() and tensor.requires_grad
    if name == "copy_to_group" and recorded and not under_torch_func() and not is_dual(tensor):
        # Autograd returns a view, and refuses to let it be changed in place.
        below = _unchanged
    with never_recomputed(current_tracer()):
        return apply_node(_Collective, (name, below, group_name, counts, recorded), tensor)


def _unchanged(tensor: Tensor) -> Tensor:
    return tensor


class _Collective(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, tensor: Tensor) -> Tensor:
        ctx.kind, below, ctx.group_name, ctx.counts, recorded = call
        result = below(tensor)
        ctx.origin = collectives.origin_of_last_call(ctx.group_name) if recorded else None
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        if ctx.kind == "reduce_from_group" and not torch.is_grad_enabled():
            return None, gradient
        transpose = getattr(_ours, _TRANSPOSES[ctx.kind])
        return None, transpose(gradient, ctx.group_name, ctx.origin, *reversed(ctx.counts))

    @staticmethod
    def jvp(ctx: Any, _: None, tangent: Tensor) -> Tensor:
        with outer_tangents(()):
            return getattr(_ours, ctx.kind)(tangent, ctx.group_name, None, *ctx.counts)
