"""Describes a checked call to the extension, which can then repeat it on other tensors."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._C._dynamo import guards

from comm_ops.abi.arguments import contiguous_strides
from comm_ops.declaration.shapes import Shape
from comm_ops.pytorch.checks import CheckedCall
from comm_ops.pytorch.extension import extension, uncompiled
from comm_ops.pytorch.launchers import CpuLauncher, Launcher, ResizingLauncher, RuntimeCall, Tensors
from comm_ops.pytorch.outputs import in_places, may_have_gaps, zeros
from comm_ops.pytorch.size_checks import SizeCheck

Layout = tuple[Shape, Shape, torch.dtype]
"""The shape, strides and dtype of a new output."""
Sizes = tuple[bytes | None, tuple[Layout, ...]]
"""What commOpsResizeCall must be told, if anything, and the layouts of the new outputs."""
Allocator = Callable[[Shape, Shape, torch.dtype], torch.Tensor]
_REMEMBERED_SIZES = 256


@dataclass(frozen=True)
class Prepared:
    """The given tensors are the inputs, and `out` if the call has one."""

    fits: Callable[..., bool]
    """Takes the given tensors, each once."""
    item_sizes: tuple[int, ...]
    resizable: tuple[bool, ...]
    """For each given tensor, whether it may have any lengths, as long as it is contiguous."""
    needs_no_grad: bool
    autocast_dtype: torch.dtype | None
    """`fits` sees whether autocast is on, but not its dtype."""
    current_autocast_dtype: Callable[[], torch.dtype]
    launch: Callable[[Tensors], None]
    runtime_call: RuntimeCall | None
    """A quicker way than `launch`."""
    sizes: Sizes | None = None
    find_sizes: Callable[..., Sizes | None] | None = None
    """In place of `sizes`. It takes what a SizeCheck does."""
    allocators: tuple[Allocator | None, ...] = ()
    """For each declared output, None if the call does not have it."""
    visible_allocators: tuple[Allocator | None, ...] = ()
    """Slower ones, which a torch function mode sees."""


def for_plan(launcher: Launcher, tensors: Tensors) -> object:
    """It serves while this thread's modes and transforms are as they are now."""
    return _prepared(launcher, tensors, (False,) * len(tensors), needs_no_grad=False)


def for_calls(
    checked: CheckedCall, launcher: Launcher, given: Tensors, check: SizeCheck | None, direct: bool
) -> object:
    """With a `check`, it serves calls of other sizes too."""
    dtypes = [dtype for _, dtype in checked.outputs] if len(given) == len(checked.inputs) else []
    sizes: dict[str, Any]
    if check:
        assert isinstance(launcher, ResizingLauncher)
        find = uncompiled(functools.partial(_sizes, check, launcher, dtypes))
        sizes = {"find_sizes": functools.lru_cache(_REMEMBERED_SIZES)(find)}
    else:
        sizes = {"sizes": (None, tuple(_layout(*each) for each in checked.outputs))}
    return _prepared(
        launcher,
        given,
        tuple(bool(check) and tensor.is_contiguous() for tensor in given),
        needs_no_grad=direct and any(tensor.requires_grad for tensor in given),
        allocators=_allocators(checked, direct, visible=False),
        visible_allocators=_allocators(checked, direct, visible=True),
        **sizes,
    )


def _prepared(
    launcher: Launcher, given: Tensors, resizable: tuple[bool, ...], **fields: Any
) -> object:
    device = given[0].device.type
    autocast_dtype = functools.partial(torch.get_autocast_dtype, device)
    description = Prepared(
        fits=_likeness_test(given, resizable),
        item_sizes=tuple(tensor.element_size() for tensor in given),
        resizable=resizable,
        autocast_dtype=autocast_dtype() if torch.is_autocast_enabled(device) else None,
        current_autocast_dtype=autocast_dtype,
        launch=uncompiled(launcher.launch),
        runtime_call=launcher.runtime_call() if isinstance(launcher, CpuLauncher) else None,
        **fields,
    )
    return extension().prepared(description)


def _likeness_test(tensors: Tensors, resizable: Sequence[bool]) -> Callable[..., bool]:
    """Whether other tensors are like these.

    It compares class, dtype, device, shape, strides and `requires_grad`, and all that would make
    torch dispatch otherwise: lazy flags, wrappers, and this thread's tracers, transforms and modes.
    """
    # The guards turn down an object that is given twice.
    once = {id(each): (each, free) for each, free in zip(tensors, resizable, strict=True)}.values()
    sizes: list[Any] = [[None if free else n for n in each.shape] for each, free in once]
    strides: list[Any] = [
        [None if free or n == 1 else step for n, step in zip(e.shape, e.stride(), strict=True)]
        for e, free in once
    ]
    return guards.TensorGuards(
        *(each for each, _ in once), dynamic_dims_sizes=sizes, dynamic_dims_strides=strides
    ).check


def _sizes(
    check: SizeCheck, launcher: ResizingLauncher, dtypes: Sequence[torch.dtype], *given: Any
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

    # Inductor's allocator takes a fifth of the time of torch.empty.
    quickest = empty if visible or device.type != "cpu" else guards._empty_strided_cpu
    outputs = checked.resolved.outputs
    chosen = (zeroed if not direct and may_have_gaps(each) else quickest for each in outputs)
    return in_places(chosen, checked.present)
