"""What a style turns a module into. It computes on the local parts of its DTensors.

Layouts that no operator serves go through DTensor, as they do in torch's styles.
"""

from typing import Any

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.nn.functional import linear

from comm_ops.nn.products import as_multiplied, column_product, row_lookup, row_product
from comm_ops.nn.split import Split
from comm_ops.pytorch.dtensor_versions import watch_for_changes

# What `_axis_of` gives, besides an axis before the last.
_FEATURES, _REPLICATED, _OTHER = -1, -2, -3


class _Style:
    """Kept apart from the module, whose attributes are slower to read."""

    def __init__(
        self, mesh: DeviceMesh, weight: Any, given: Placement, wanted: Placement, is_local: bool
    ) -> None:
        self.mesh, self.weight_layouts = mesh, weight.placements
        self.split = Split(weight.size(weight.placements[0].dim), mesh)
        self.input_layout, self.output_layout, self.use_local_output = given, wanted, is_local

    def axes(self, x: Tensor, weight: Tensor, new_axes: int = 0) -> tuple[int, int]:
        """Along which axis the input is split, and the output is to be."""
        # Tying weights afterwards may have brought another layout.
        if not isinstance(weight, DTensor) or weight.placements != self.weight_layouts:
            return _OTHER, _OTHER
        layout, ndim = self.input_layout, x.dim()
        if isinstance(x, DTensor):
            if x.device_mesh != self.mesh:
                return _OTHER, _OTHER
            layout = x.placements[0]
        return _axis_of(layout, ndim), _axis_of(self.output_layout, ndim + new_axes)

    def is_even_sequence(self, x: Tensor, axis: int) -> bool:
        return axis >= 0 and x.size(axis) % self.split.ranks == 0

    def result_of_whole(self, whole: Tensor) -> Tensor:
        """Every rank has the whole output, and keeps the part that the style asks for."""
        replicated = DTensor.from_local(whole, self.mesh, (Replicate(),), run_check=False)
        part = replicated.redistribute(placements=(self.output_layout,))
        return part.to_local() if self.use_local_output else part

    def result(self, local: Tensor, features: int) -> Tensor:
        if self.use_local_output:
            return local
        return self.distributed(local, self.output_layout, features)

    def distributed(self, local: Tensor, layout: Placement, features: int) -> DTensor:
        if features % self.split.ranks == 0 or _axis_of(layout, local.dim()) != _FEATURES:
            return DTensor.from_local(local, self.mesh, (layout,), run_check=False)
        whole = torch.empty(*local.shape[:-1], features, device="meta")
        return DTensor.from_local(
            local, self.mesh, (layout,), run_check=False, shape=whole.shape, stride=whole.stride()
        )


class Styled(torch.nn.Module):
    """It comes before nn.Linear or nn.Embedding in a module's bases."""

    weight: Any

    def set_style(
        self, mesh: DeviceMesh, input_layout: Placement, output_layout: Placement, is_local: bool
    ) -> None:
        self._style = _Style(mesh, self.weight, input_layout, output_layout, is_local)

    def _through_dtensor(self, x: Tensor, needed: Placement) -> Tensor:
        style = self._style
        if not isinstance(self.weight, DTensor):
            style.split.refuse(
                "the weight of this split layer was replaced by a plain tensor, perhaps by tying "
                "it to an unsplit one: split both modules, or leave both out of the plan"
            )
        if not isinstance(x, DTensor):
            x = style.distributed(x, style.input_layout, getattr(self, "in_features", 0))
        if _axis_of(x.placements[0], x.dim()) != _axis_of(needed, x.dim()):
            x = x.redistribute(placements=(needed,), async_op=True)
        y = super().forward(x)
        if y.placements != (style.output_layout,):
            y = y.redistribute(placements=(style.output_layout,), async_op=True)
        return y.to_local() if style.use_local_output else y


class ColwiseLinear(Styled, torch.nn.Linear):
    def forward(self, input: Any) -> Tensor:
        style, weight = self._style, self.weight
        given, wanted = style.axes(input, weight)
        if given in (_FEATURES, _OTHER) or wanted not in (_FEATURES, _REPLICATED):
            return self._through_dtensor(input, Replicate())
        parameters = _local(as_multiplied(weight)), _local(self.bias)
        sequence_dim = given if given >= 0 else None
        if not isinstance(input, DTensor):
            y = column_product(input, *parameters, style.split, sequence_dim)
        elif style.is_even_sequence(input, given):
            y = column_product(input.to_local(), *parameters, style.split, sequence_dim)
        else:
            whole = input if given == _REPLICATED else input.redistribute(placements=(Replicate(),))
            # Layers that share this input, as q, k and v do, then share one sum of its gradient.
            y = linear(whole.to_local(grad_placements=(Partial(),)), *parameters)
        watch_for_changes(y, (input, weight))
        y = style.split.gather(y) if wanted == _REPLICATED else y
        return style.result(y, self.out_features)


class RowwiseLinear(Styled, torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        style, weight = self._style, self.weight
        given, wanted = style.axes(input, weight)
        if given not in (_FEATURES, _REPLICATED) or wanted in (_FEATURES, _OTHER):
            return self._through_dtensor(input, Shard(-1))
        x = input.to_local() if isinstance(input, DTensor) else input
        if given == _REPLICATED:
            x = style.split.scatter(x)
        sequence_dim = wanted if style.is_even_sequence(x, wanted) else None
        parameters = _local(as_multiplied(weight)), _local(self.bias)
        y = row_product(x, *parameters, style.split, sequence_dim)
        watch_for_changes(y, (input, weight))
        if sequence_dim is None and wanted != _REPLICATED:
            return style.result_of_whole(y)
        return style.result(y, self.out_features)


class RowwiseEmbedding(Styled, torch.nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        style, weight = self._style, self.weight
        given, wanted = style.axes(input, weight, new_axes=1)
        is_special = self.max_norm is not None or self.scale_grad_by_freq or self.sparse
        if given != _REPLICATED or wanted == _OTHER or is_special or style.split.has_empty_part:
            return self._through_dtensor(input, Replicate())
        ids = input.to_local() if isinstance(input, DTensor) else input
        sequence_dim = wanted if style.is_even_sequence(ids, wanted) else None
        y = row_lookup(ids, _local(weight), self.padding_idx, style.split, sequence_dim)
        if sequence_dim is None and wanted != _REPLICATED:
            return style.result_of_whole(y)
        return style.result(y, self.embedding_dim)


def _axis_of(layout: Any, ndim: int) -> int:
    if type(layout) is Replicate:
        return _REPLICATED
    if type(layout) is not Shard or not -ndim <= layout.dim < ndim:
        return _OTHER
    axis = layout.dim % ndim
    return _FEATURES if axis == ndim - 1 else axis


def _local(tensor: Any) -> Any:
    return None if tensor is None else tensor.to_local()
