"""Tensors whose memory is not their value, and settings in which torch must see every call."""

import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch._C import _functorch
from torch.autograd import forward_ad

_Mode = torch._C._TorchDispatchModeKey
_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch


def lazy_kind(tensor: torch.Tensor) -> str | None:
    """What the tensor is, if a kernel cannot simply use the bytes at its address."""
    if _functorch.is_functorch_wrapped_tensor(tensor) or _functorch.is_legacy_batchedtensor(tensor):
        return "a tensor of a torch.func transform"
    if torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        return f"a {type(tensor).__name__}, whose class defines its values"
    if torch._is_functional_tensor(tensor):
        return "a functionalized tensor"
    if tensor.is_neg():
        return "a negative view (see resolve_neg)"
    if tensor.is_conj():
        return "a conjugate view (see resolve_conj)"
    return "a zero tensor without memory" if tensor._is_zerotensor() else None


def dtensors_in(values: Iterable[Any]) -> list[Any]:
    """There are none until the program has imported their module, which is slow."""
    kind = getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", None)
    return [each for each in values if isinstance(each, kind)] if kind else []


def has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def require_storage(name: str, tensor: torch.Tensor) -> None:
    """FSDP, for one, frees the storage of a tensor and keeps its shape."""
    if not tensor.numel() or lazy_kind(tensor):
        return
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
    if (held := tensor.untyped_storage().nbytes()) < needed:
        raise ValueError(
            f"the storage of {name} was freed or shrunk: it has {held} bytes, but needs {needed}"
        )


def is_rehearsal() -> bool:
    """Whether calls are being recorded or faked, as by make_fx, torch.export or torch.compile."""
    return any(torch._C._get_dispatch_mode(key) is not None for key in (_Mode.FAKE, _Mode.PROXY))


def is_tracing() -> bool:
    """By torch.jit.trace, or by make_fx with `pre_dispatch`. Neither has a mode on the stack."""
    return torch._C._is_tracing() or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)


def refuse_tracing(what: str, advice: str) -> None:
    """A tracer would keep this run's outputs as constants."""
    if is_tracing() or is_rehearsal():
        tracer = "torch.jit.trace" if torch._C._is_tracing() else "torch.export or make_fx"
        raise NotImplementedError(f"{what} cannot be traced, as by {tracer}: {advice}")
