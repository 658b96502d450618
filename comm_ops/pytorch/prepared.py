"""Describes a checked call to the extension, which can then repeat it on other tensors."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch

from comm_ops.abi.arguments import contiguous_strides
from comm_ops.declaration.shapes import Shape
from comm_ops.pytorch.checks import CheckedCall
from comm_ops.pytorch.extension import extension, quick_empty, uncompiled
from comm_ops.pytorch.launchers import CpuLauncher, Launcher, Resizable, RuntimeCall, Tensors
from comm_ops.pytorch.outputs import in_places, may_have_gaps, zeros
from comm_ops.pytorch.size_checks import SizeCheck

Layout = tuple[Shape, Shape, torch.dtype]
"""The shape, strides and dtype of a new output."""
Sizes = tuple[object, tuple[Layout, ...]]
"""What the launcher must be told of them, or None, and the layouts of the new outputs."""
Allocator = Callable[[Shape, Shape, torch.dtype], torch.Tensor]
_REMEMBERED_SIZES = 256


@dataclass(frozen=True)
class Prepared:
    """The given tensors are the inputs, and `out` if the call has one."""

    item_sizes: tuple[int, ...]
    autocast_dtype: torch.dtype | None
    """A call's key tells whether autocast is on, but not its dtype."""
    current_autocast_dtype: Callable[[], torch.dtype]
    launch: Callable[..., None]
    runtime_call: RuntimeCall | None
    """A quicker way than `launch`."""
    sizes: Sizes | None = None
    find_sizes: Callable[..., Sizes | None] | None = None
    """In place of `sizes`. It takes what a SizeCheck does."""
    allocators: tuple[Allocator | None, ...] = ()
    """For each declared output, None if the call does not have it."""
    visible_allocators: tuple[Allocator | None, ...] = ()
    """Slower ones, which a torch function mode sees."""


def for_plan(launcher: Launcher, inputs: Tensors, outputs: Tensors) -> Callable[[], bool | None]:
    """Launches if the tensors and this thread's dispatch look as they do now, and gives True."""
    module = extension()
    # The key cannot tell a tracer from another dispatch mode.
    if not module or torch._C._len_torch_dispatch_stack():
        return bool
    if (key := module.key_of_plan(inputs, outputs)) is None:
        return bool
    prepared = _prepared(launcher, (*inputs, *outputs))
    detached = not any(each.requires_grad for each in outputs)
    return functools.partial(module.launch, prepared, key, inputs, outputs, detached)


def for_calls(
    checked: CheckedCall, launcher: Launcher, given: Tensors, check: SizeCheck | None, direct: bool
) -> object:
    """With a `check`, it serves calls of other sizes too."""
    dtypes = [dtype for _, dtype in checked.outputs] if len(given) == len(checked.inputs) else []
    sizes: dict[str, Any]
    if check:
        find = uncompiled(functools.partial(_sizes, check, cast(Resizable, launcher), dtypes))
        sizes = {"find_sizes": functools.lru_cache(_REMEMBERED_SIZES)(find)}
    else:
        sizes = {"sizes": (None, tuple(_layout(*each) for each in checked.outputs))}
    return _prepared(
        launcher,
        given,
        allocators=_allocators(checked, direct, visible=False),
        visible_allocators=_allocators(checked, direct, visible=True),
        **sizes,
    )


def _prepared(launcher: Launcher, given: Tensors, **fields: Any) -> object:
    device = given[0].device.type
    autocast_dtype = functools.partial(torch.get_autocast_dtype, device)
    description = Prepared(
        item_sizes=tuple(tensor.element_size() for tensor in given),
        autocast_dtype=autocast_dtype() if torch.is_autocast_enabled(device) else None,
        current_autocast_dtype=autocast_dtype,
        launch=uncompiled(launcher.launch),
        runtime_call=launcher.runtime_call() if isinstance(launcher, CpuLauncher) else None,
        **fields,
    )
    return extension().prepared(description)


def _sizes(
    check: SizeCheck, launcher: Resizable, dtypes: Sequence[torch.dtype], *given: Any
) -> Sizes | None:
    try:
        if (shapes := check(given)) is None:
            return None
        return launcher.encode(given, shapes), tuple(map(_layout, shapes, dtypes))
    except Exception:
        return None  # The full check meets the same fault, and reports it properly.


@functools.lru_cache(_REMEMBERED_SIZES)
def _layout(shape: Shape, dtype: torch.dtype) -> Layout:
    return shape, contiguous_strides(shape), dtype


def _allocators(
    checked: CheckedCall, direct: bool, *, visible: bool
) -> tuple[Allocator | None, ...]:
    device = checked.device

    @uncompiled
    def zeroed(shape: Shape, strides: Shape, dtype: torch.dtype) -> torch.Tensor:
        return zeros(shape, dtype, device)

    @uncompiled
    def empty(shape: Shape, strides: Shape, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=device)

    quickest = empty if visible or device.type != "cpu" else quick_empty
    outputs = checked.resolved.outputs
    chosen = (zeroed if not direct and may_have_gaps(each) else quickest for each in outputs)
    return in_places(chosen, checked.present)
