"""Reading the outputs of a call from what a function of torch tensors returned."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch

from comm_ops.declaration import Output
from comm_ops.declaration.dtypes import canonical_dtype, numpy_dtype
from comm_ops.declaration.parameters import as_returned_values
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.results import Problem


def by_output(call: ResolvedCall, returned: Any, given: Collection[str] = ()) -> dict[str, Any]:
    """The function may leave out all that it wrote in place or was `given`, or return those too."""
    outputs = call.operator.outputs
    for listed in (outputs, [o for o in outputs if not o.overwrites and o.name not in given]):
        values = as_returned_values(listed, returned)
        if len(values) == len(listed) and (returned is not None or not listed):
            names = (output.name for output in listed)
            return call.unpacked(dict(zip(names, values, strict=True)))
    told = "None" if returned is None else f"{len(values)} value(s)"
    raise ValueError(f"returned {told} in place of {', '.join(o.name for o in outputs) or None}")


def malformed(
    call: ResolvedCall, output: Output, value: Any, device: torch.device
) -> Problem | None:
    if not isinstance(value, torch.Tensor):
        return Problem("outputs", f"output {output.name} is {type(value).__name__}, not a tensor")
    spec, shape = call.tensors[output.name], tuple(value.shape)
    if output.longer and shape[1:] == spec.shape[1:] and shape >= spec.shape:
        shape = spec.shape
    facts = (
        ("shape", shape, spec.shape),
        ("dtype", value.dtype, torch_dtype(spec.dtype)),
        ("device", value.device, device),
        ("layout", value.layout, torch.strided),
    )
    faults = (f"{fact} {given}, not {wanted}" for fact, given, wanted in facts if given != wanted)
    return next((Problem("outputs", f"output {output.name} has {each}") for each in faults), None)


def torch_dtype(dtype: str) -> torch.dtype:
    return getattr(torch, numpy_dtype(dtype).name)


def as_array(tensor: torch.Tensor) -> np.ndarray:
    dtype = numpy_dtype(canonical_dtype(str(tensor.dtype)))
    if not tensor.numel():
        return np.empty(tuple(tensor.shape), dtype)
    # The result of a functional collective is a wrapper that waits when it is used.
    plain = tensor.wait() if hasattr(tensor, "wait") else tensor
    same_size = getattr(torch, f"int{8 * dtype.itemsize}")
    return plain.detach().resolve_neg().cpu().contiguous().view(same_size).numpy().view(dtype)
