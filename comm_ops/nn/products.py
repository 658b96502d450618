"""x @ weight.T + bias on this rank's part of the weight, for the layers and for the styles.

Gradients follow Megatron: all ranks compute the same loss, and it counts once. A bias is added
outside the operators, since they would add it once for each rank, and most cards take none.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding, linear

from comm_ops.nn.fusing import can_fuse
from comm_ops.nn.split import Split
from comm_ops.pytorch import collectives
from comm_ops.pytorch.api import function_of
from comm_ops.pytorch.autocast import cast

_all_gather_matmul = function_of("all_gather_matmul")
_matmul_all_reduce = function_of("matmul_all_reduce")
_matmul_reduce_scatter = function_of("matmul_reduce_scatter")


def column_product(
    x: Tensor, weight: Tensor, bias: Tensor | None, split: Split, sequence_dim: int | None
) -> Tensor:
    """This rank's output features. `x` is the same on all ranks, or split along `sequence_dim`."""
    if x.dim() == 0 or x.size(-1) != weight.size(1):
        split.refuse(
            f"the input has shape {tuple(x.shape)}, but a column-parallel layer takes all "
            f"{weight.size(1)} features on every rank"
        )
    if sequence_dim is None:
        return linear(_shared(x, split), weight, bias)
    axis = _sequence_axis(x, sequence_dim, split)
    weight = as_multiplied(weight)
    if can_fuse("all_gather_matmul", weight, split):
        y = _plus(_all_gather_matmul(x, weight.t(), group=split.group)[0], bias)
    else:
        y = linear(collectives.all_gather(x, split.group), weight, bias)
    if axis == 0:
        return y
    by_rank = y.unflatten(0, (split.ranks, x.size(0)))
    return by_rank.movedim(0, axis).flatten(axis, axis + 1).contiguous()


def row_product(
    x: Tensor, weight: Tensor, bias: Tensor | None, split: Split, sequence_dim: int | None
) -> Tensor:
    """The sum over the ranks' input features: all of it, or a part along `sequence_dim`."""
    if x.dim() == 0 or x.size(-1) != weight.size(1):
        split.refuse(
            f"the input has shape {tuple(x.shape)}, but this row-parallel layer takes this rank's "
            f"{weight.size(1)} of {split.length} features. To give it all of them, pass "
            "input_is_parallel=False, or input_layouts=Replicate() to a style"
        )
    weight = as_multiplied(weight)
    if sequence_dim is None:
        return _plus(_all_reduced(x, weight, split), bias)
    y = _reduce_scattered(x, weight, split, _sequence_axis(x, sequence_dim, split))
    return y if bias is None else _plus(y, _shared(bias, split))


def row_lookup(
    ids: Tensor, weight: Tensor, padding_idx: int | None, split: Split, sequence_dim: int | None
) -> Tensor:
    """An embedding, which is `row_product` of one-hot rows. Each rank adds the rows that it has."""
    if sequence_dim is not None:
        ids = _ranks_first(ids, sequence_dim, split)
    own = (ids - split.start).clamp(0, split.width - 1)
    padding = -1 if padding_idx is None else padding_idx - split.start
    rows = embedding(own, weight, padding if 0 <= padding < split.width else None)
    rows = rows.masked_fill((own + split.start != ids).unsqueeze(-1), 0)
    if sequence_dim is None:
        return collectives.reduce_from_group(rows, split.group)
    return collectives.reduce_scatter(rows, split.group)


def _all_reduced(x: Tensor, weight: Tensor, split: Split) -> Tensor:
    if not can_fuse("matmul_all_reduce", weight, split):
        return collectives.reduce_from_group(linear(x, weight), split.group)
    if x.dim() == 1:
        return _all_reduced(x.unsqueeze(0), weight, split).squeeze(0)
    if x.dim() > 3:
        return _all_reduced(x.flatten(0, -2), weight, split).unflatten(0, x.shape[:-1])
    return _matmul_all_reduce(x, weight.t(), group=split.group, all_reduce_backward="identity")


def _reduce_scattered(x: Tensor, weight: Tensor, split: Split, axis: int) -> Tensor:
    length = x.size(axis)
    if length % split.ranks:
        split.refuse(
            f"the input has shape {tuple(x.shape)}, but {split.ranks} ranks cannot share a "
            f"sequence of {length} (axis {axis}) equally: pad it, or pass the right sequence_dim"
        )
    x = _ranks_first(x, axis, split)
    if can_fuse("matmul_reduce_scatter", weight, split):
        return _matmul_reduce_scatter(x, weight.t(), group=split.group)
    return collectives.reduce_scatter(linear(x, weight), split.group)


def _ranks_first(x: Tensor, axis: int, split: Split) -> Tensor:
    """The ranks' parts of `axis`, joined along axis 0, where a reduce-scatter looks for them."""
    if axis == 0:
        return x
    parts = x.unflatten(axis, (split.ranks, x.size(axis) // split.ranks))
    return parts.movedim(axis, 0).flatten(0, 1)


def as_multiplied(weight: Tensor) -> Tensor:
    """Autocast keeps its cast of a weight, but would cast a view of it in every call."""
    return cast(weight) if torch._C._is_any_autocast_enabled() else weight


def _sequence_axis(x: Tensor, sequence_dim: int, split: Split) -> int:
    axis = sequence_dim + x.dim() if sequence_dim < 0 else sequence_dim
    if not 0 <= axis < x.dim() - 1:
        split.refuse(
            f"the input has shape {tuple(x.shape)}, so sequence_dim cannot be {sequence_dim}: "
            "pass one of the axes before the last, which holds the features"
        )
    return axis


def _shared(tensor: Tensor, split: Split) -> Tensor:
    """All ranks have the tensor, and each works out one term of its gradient."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return collectives.copy_to_group(tensor, split.group)
    return tensor


def _plus(y: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return y
    # They differ under autocast.
    return y + (bias if bias.dtype == y.dtype else bias.to(y.dtype))
