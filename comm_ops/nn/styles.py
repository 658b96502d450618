"""Styles that torch's `parallelize_module` takes in place of its own."""

import functools
import weakref
from typing import Any, ClassVar

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import distribute_module, parallel
from torch.nn import Linear, Module, Parameter
from torch.utils.weak import WeakIdKeyDictionary

from comm_ops.nn.styled_linear import ColwiseLinear, RowwiseLinear, StyledLinear

# By the parameter that a style replaced, its replacement.
_REPLACEMENTS = WeakIdKeyDictionary()


class _Fusing(parallel.ParallelStyle):
    """torch's style still splits the parameters, so the state_dict is the same."""

    _linear: ClassVar[type[StyledLinear]]
    _partition_linear_fn: Any
    input_layouts: Any
    output_layouts: Any
    use_local_output: bool

    def _apply(self, module: Module, device_mesh: DeviceMesh) -> Module:
        self._check(module, device_mesh)
        before = dict(module.named_parameters(recurse=False))
        if _is_plain_linear(module) and device_mesh.get_coordinate() is not None:
            distribute_module(module, device_mesh, self._partition_linear_fn)
            module.__class__ = _styled_class(self._linear, type(module))
            assert isinstance(module, StyledLinear)
            layouts = self.input_layouts[0], self.output_layouts[0]
            module.set_style(device_mesh, *layouts, self.use_local_output)
        else:
            super()._apply(module, device_mesh)  # type: ignore[safe-super]
        for name, parameter in before.items():
            _keep_tie(module, name, parameter)
        return module

    def _check(self, module: Module, mesh: DeviceMesh) -> None:
        style, kind = type(self).__name__, type(module).__name__
        if mesh.ndim != 1:
            raise ValueError(
                f"{style} needs a 1-D DeviceMesh, but this one has {mesh.ndim} dimensions: pass "
                'the tensor-parallel one, as in parallelize_module(model, mesh["tp"], plan)'
            )
        if isinstance(module, StyledLinear):
            raise RuntimeError(f"this {kind} is split already: let the plan name each module once")
        if not isinstance(module, (Linear, torch.nn.Embedding)):
            raise NotImplementedError(
                f"{style} takes nn.Linear and nn.Embedding, not {kind}: name its linear layers in "
                "the plan, or convert it to nn.Linear first"
            )
        for name in ("input_layouts", "output_layouts"):
            if not isinstance(layout := getattr(self, name)[0], torch.distributed.tensor.Placement):
                raise TypeError(
                    f"{name} must be one placement, such as Replicate() or Shard(1), not {layout!r}"
                )


class ColwiseParallel(_Fusing, parallel.ColwiseParallel):
    """torch's ColwiseParallel. A split sequence is gathered by `all_gather_matmul`."""

    _linear = ColwiseLinear


class RowwiseParallel(_Fusing, parallel.RowwiseParallel):
    """torch's RowwiseParallel, on `matmul_all_reduce` or `matmul_reduce_scatter`."""

    _linear = RowwiseLinear


def _is_plain_linear(module: Module) -> bool:
    """If not, only its own forward knows what it computes, so that runs on DTensors."""
    return (
        isinstance(module, Linear)
        and type(module).forward is Linear.forward
        and "forward" not in vars(module)
        and "weight" in module._parameters
    )


@functools.cache
def _styled_class(styled: type[StyledLinear], original: type[Module]) -> type[Module]:
    if original is Linear:
        return styled
    return type(styled.__name__.removesuffix("Linear") + original.__name__, (styled, original), {})


def _keep_tie(module: Module, name: str, original: Parameter) -> None:
    """torch's styles give each module that shares a parameter a copy, and those drift apart."""
    new = getattr(module, name)
    earlier = _REPLACEMENTS[original]() if original in _REPLACEMENTS else None
    if earlier is None or earlier.device_mesh != new.device_mesh:
        _REPLACEMENTS[original] = weakref.ref(new)
    elif earlier.placements == new.placements:
        setattr(module, name, earlier)
    else:
        raise ValueError(
            f"the {name} of this {type(module).__name__} is tied to one that was split as "
            f"{earlier.placements[0]!r}, so it cannot be split as {new.placements[0]!r}: pass "
            "RowwiseParallel for an embedding and ColwiseParallel for its head, or untie them with "
            f"module.{name} = nn.Parameter(module.{name}.detach().clone())"
        )
