"""Under torch.autocast, the inputs of a product are cast as those of torch.addmm are."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from comm_ops.declaration import Input, Operator
from comm_ops.pytorch.kernels import kernel_and_soc

_DEVICE_TYPES = ("cpu", "npu")
_ELIGIBLE = (torch.float32, torch.bfloat16, torch.float16)
_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU) | torch._C.DispatchKeySet(
    torch._C.DispatchKey.AutocastPrivateUse1  # type: ignore[attr-defined]
)
_is_any_enabled = torch._C._is_any_autocast_enabled


def kernel(operator: Operator, *arguments: Any) -> Any:
    """For torch's dispatcher."""
    count = len(operator.inputs)
    inputs = cast_inputs(operator, arguments[:count])
    with torch._C._ExcludeDispatchKeyGuard(_KEYS):
        return getattr(torch.ops.comm_ops, operator.name).default(*inputs, *arguments[count:])


def cast_inputs(operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
    """What is not a tensor stays as it is, for the checks to find."""
    if not operator.autocast or not _is_any_enabled():
        return inputs
    pairs = zip(operator.inputs, inputs, strict=True)
    return tuple([_cast_input(operator, declared, value) for declared, value in pairs])


def cast(tensor: torch.Tensor) -> torch.Tensor:
    """As torch.mm would get it. A view is cast anew each time, so transpose a weight afterwards."""
    dtype = _dtype_for(tensor)
    if dtype is None:
        return tensor
    return tensor.to(dtype) if torch.compiler.is_compiling() else _converted(tensor, dtype)


def switched_off(operator: Operator, inputs: Sequence[Any]) -> Any:
    """Around a call with `out`, which torch.mm does not cast. torch.compile traces this."""
    for each in inputs if operator.autocast else ():
        if _dtype_for(each) is not None:
            return torch.autocast(each.device.type, enabled=False)
    return contextlib.nullcontext()


def _dtype_for(value: Any) -> torch.dtype | None:
    if not isinstance(value, torch.Tensor) or value.dtype not in _ELIGIBLE:
        return None
    kind = "cpu" if value.is_cpu else value.device.type
    if kind in _DEVICE_TYPES and torch.is_autocast_enabled(kind):
        return torch.get_autocast_dtype(kind)
    return None


def _cast_input(operator: Operator, declared: Input, value: Any) -> Any:
    if declared.count is not None and isinstance(value, list | tuple):
        return [_cast_tensor(operator, declared, each) for each in value]
    return _cast_tensor(operator, declared, value)


def _cast_tensor(operator: Operator, declared: Input, value: Any) -> Any:
    if (dtype := _dtype_for(value)) is None:
        return value
    wanted = _dtypes_in_call(operator, dtype, *kernel_and_soc(operator, value.device))
    return _converted(value, wanted[declared.name]) if declared.name in wanted else value


@functools.cache
def _dtypes_in_call(
    operator: Operator, dtype: torch.dtype, kernel: str, soc: str | None
) -> dict[str, torch.dtype]:
    """By input that is cast. Some kernels want a float32 bias beside bfloat16 matrices."""
    name = str(dtype).removeprefix("torch.")
    allowed = [operator.dtypes, *(each.dtypes for each in operator.limits_on(kernel, soc))]
    in_place = any(each.overwrites for each in operator.outputs)
    if in_place or not all(name in each for each in allowed if each):
        return {}
    wanted = {
        each.name: getattr(torch, operator.dtype_of(each, name, kernel, soc), None)
        for each in operator.inputs
        if not each.dtype
    }
    return {name: each for name, each in wanted.items() if each and each in _ELIGIBLE}


def _converted(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if tensor.dtype == dtype:
        return tensor
    if not _is_cached(tensor):
        return tensor.to(dtype)
    casts = _REGION.casts(tensor.device)
    key = id(tensor), dtype, torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    if key not in casts or casts[key][1] != tensor._version:
        # Holding the weight keeps its id from being used again.
        casts[key] = tensor, tensor._version, tensor.to(dtype)
    return casts[key][2]


def _is_cached(tensor: torch.Tensor) -> bool:
    """torch's rule for a weight. A tracer must see each cast."""
    return (
        tensor.requires_grad
        and tensor.is_leaf
        and tensor.dtype == torch.float32
        and not (tensor._is_view() or tensor.is_inference())
        and torch.is_autocast_cache_enabled()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._is_tracing()
        and not torch._C._are_functorch_transforms_active()
        and forward_ad._current_level < 0
    )


class _Casts(dict[Any, tuple[torch.Tensor, int, torch.Tensor]]):
    """A plain dict cannot be held weakly."""


class _Region(threading.local):
    """Python cannot reach torch's cache of casts, or learn when it is cleared.

    So ours hangs on a weight of one element that only torch's cache keeps alive.
    """

    _casts: "weakref.ref[_Casts] | None" = None

    def casts(self, device: torch.device) -> _Casts:
        casts = self._casts() if self._casts else None
        if casts is None:
            casts = _Casts()
            self._casts = weakref.ref(casts)
            with torch.inference_mode(False), torch.enable_grad():
                one = torch.ones(1, 1, dtype=torch.float32, device=device)
                holder = one.clone().requires_grad_()
                holder.casts = casts  # type: ignore[attr-defined]
                # As the addend it makes autograd save nothing, which checkpointing would count.
                torch.addmm(holder, one, one)
        return casts


_REGION = _Region()
