"""Lets autograd notice an in-place change of a DTensor whose local tensor it has saved.

Such a change bumps only the DTensor's version, so the backward pass would use the changed values.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from comm_ops.pytorch.tensor_kinds import is_rehearsal


def watch_for_changes(result: Tensor, tensors: Iterable[Any]) -> None:
    """`result` was computed from the local parts of those `tensors` that are DTensors.

    Before its backward pass, each change is passed on. Autograd then raises if it saved that part.
    """
    if not result.requires_grad or torch.compiler.is_compiling() or is_rehearsal():
        return
    if result.grad_fn is None or torch._C._are_functorch_transforms_active():
        return
    watched = [
        (_counter_of(each), each._version, _counter_of(each._local_tensor))
        for each in tensors
        if isinstance(each, DTensor) and not each.is_inference()
    ]

    def pass_on_changes(gradients: Any) -> None:
        changed = [local for whole, version, local in watched if whole._version != version]
        torch._C._increment_version(changed)

    if watched:
        result.grad_fn.register_prehook(pass_on_changes)


def _counter_of(tensor: Tensor) -> Tensor:
    """It shares the tensor's version but holds no memory, which checkpointing wants to free."""
    with torch._C._DisableTorchDispatch():
        counter = tensor.detach()
        counter.data = counter.new_empty(0)
    return counter
