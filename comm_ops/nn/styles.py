"""Styles that torch's `parallelize_module` takes in place of its own."""

import functools
import weakref
from typing import Any, ClassVar

from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import Placement, distribute_module, parallel
from torch.nn import Embedding, Linear, Module, Parameter
from torch.utils.weak import WeakIdKeyDictionary

from comm_ops.nn.styled import ColwiseLinear, RowwiseEmbedding, RowwiseLinear, Styled

# By the parameter that a style replaced, its replacement.
_REPLACEMENTS = WeakIdKeyDictionary()


class _Fusing(parallel.ParallelStyle):
    """torch's style still splits the parameters, so the state_dict is the same."""

    _styled: ClassVar[dict[type[Module], type[Styled]]]
    _partition_linear_fn: Any
    _partition_embedding_fn: Any
    input_layouts: Any
    output_layouts: Any
    use_local_output: bool

    def _apply(self, module: Module, device_mesh: DeviceMesh) -> Module:
        self._check(module, device_mesh)
        before = dict(module.named_parameters(recurse=False))
        kind = Linear if isinstance(module, Linear) else Embedding
        is_member = device_mesh.get_coordinate() is not None
        if kind in self._styled and _is_plain(module, kind) and is_member:
            split = self._partition_linear_fn if kind is Linear else self._partition_embedding_fn
            distribute_module(module, device_mesh, split)
            module.__class__ = _styled_class(self._styled[kind], type(module))  # type: ignore[arg-type]
            assert isinstance(module, Styled)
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
        if isinstance(module, Styled):
            raise RuntimeError(f"this {kind} is split already: let the plan name each module once")
        if not isinstance(module, (Linear, Embedding)):
            raise NotImplementedError(
                f"{style} takes nn.Linear and nn.Embedding, not {kind}: name its linear layers in "
                "the plan, or convert it to nn.Linear first"
            )
        for name in ("input_layouts", "output_layouts"):
            if not isinstance(layout := getattr(self, name)[0], Placement):
                raise TypeError(
                    f"{name} must be one placement, such as Replicate() or Shard(1), not {layout!r}"
                )


class ColwiseParallel(_Fusing, parallel.ColwiseParallel):
    """torch's ColwiseParallel. A split sequence is gathered by `all_gather_matmul`."""

    _styled: ClassVar = {Linear: ColwiseLinear}


class RowwiseParallel(_Fusing, parallel.RowwiseParallel):
    """torch's RowwiseParallel, on `matmul_all_reduce` or `matmul_reduce_scatter`."""

    _styled: ClassVar = {Linear: RowwiseLinear, Embedding: RowwiseEmbedding}


def _is_plain(module: Module, kind: type[Module]) -> bool:
    """If not, only its own forward knows what it computes, so that runs on DTensors."""
    return (
        type(module).forward is kind.forward
        and "forward" not in vars(module)
        and "weight" in module._parameters
    )


@functools.cache
def _styled_class(styled: type[Styled], original: type[Module]) -> type[Module]:
    if issubclass(styled, original):
        return styled
    return type(f"{styled.__name__}_{original.__name__}", (styled, original), {})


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
