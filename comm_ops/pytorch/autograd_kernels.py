"""What our Autograd kernels share, so that they work in both modes and under torch.func.

torch.library.register_autograd drops tangents without a word, and does not work with torch.func.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

_CPU = torch._C.DispatchKey.CPU
under_torch_func = torch._C._are_functorch_transforms_active


def is_plain_call(keys: Any, inputs: Sequence[torch.Tensor | None]) -> bool:
    """Whether no derivative is wanted, and the dispatcher would go straight on to the kernel."""
    if (keys & torch._C._after_autograd_keyset).highestPriorityTypeId() != _CPU:
        return False
    backward = torch.is_grad_enabled()
    for tensor in inputs:
        if tensor is not None and ((backward and tensor.requires_grad) or is_dual(tensor)):
            return False
    return True


def is_dual(tensor: torch.Tensor) -> bool:
    # A compiled graph enters a dual level without telling the forward_ad module.
    return torch._unpack_dual(tensor, 0)[1] is not None


def below_autograd(overload: Any, keys: Any, last: Sequence[Any]) -> Callable[..., Any]:
    backward, forward = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def run(*tensors: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return overload.redispatch(keys & torch._C._after_autograd_keyset, *tensors, *last)

    def run_for_outer_transforms(*tensors: Any) -> Any:
        # Function.forward switches both modes off, but the transforms round this one need them.
        with torch.set_grad_enabled(backward), forward_ad._set_fwd_grad_enabled(forward):
            return run(*tensors)

    return run_for_outer_transforms if under_torch_func() else run


def apply_node(node: Any, *arguments: Any) -> Any:
    """As in torch's own kernels, it serves one torch.func transform; the dispatcher goes on."""
    if not under_torch_func():
        return super(torch.autograd.Function, node).apply(*arguments)
    with enable_single_level_autograd_function():
        return super(torch.autograd.Function, node).apply(*arguments)


@contextlib.contextmanager
def outer_tangents(tensors: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Around a rule for tangents, which torch runs with forward mode off. Gives the primals."""
    if not under_torch_func():
        yield tensors
        return
    with forward_ad._set_fwd_grad_enabled(True):
        yield [each if each is None else torch._unpack_dual(each, 0)[0] for each in tensors]
