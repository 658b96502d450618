"""Guarded torch tensors: the inputs of a Python function, and those that it allocates itself."""

import mmap
import resource
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from comm_ops.cases.calls import Call
from comm_ops.checking import poison
from comm_ops.harness.guarded import Guarded
from comm_ops.harness.guards import GuardPlan, Site
from comm_ops.results import Problem

_UNFILLED = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_FILLED = (
    *(torch.zeros, torch.zeros_like, torch.Tensor.new_zeros),
    *(torch.ones, torch.ones_like, torch.Tensor.new_ones),
    *(torch.full, torch.full_like, torch.Tensor.new_full),
    *(torch.clone, torch.Tensor.clone),
)
_RESIZERS = (torch.Tensor.resize_, torch.Tensor.resize_as_, torch.resize_as_)
# Each is a mapping of its own, and a process may have only so many.
MOST_GUARDED = 4096


class TorchMemory:
    def __init__(self, size: int, device: torch.device) -> None:
        self.size = size
        if device.type == "cpu":
            self._bytes = torch.from_numpy(np.frombuffer(mmap.mmap(-1, size), np.uint8))
        else:
            self._bytes = torch.empty(size, dtype=torch.uint8, device=device)
        self.address = self._bytes.data_ptr()
        self._host = self._bytes.numpy() if device.type == "cpu" else None

    def upload(self, array: np.ndarray, offset: int = 0) -> None:
        if self._host is not None:
            self._host[offset : offset + array.size] = array
        else:
            self._bytes[offset : offset + array.size].copy_(torch.from_numpy(array))

    def download(self, nbytes: int | None = None, offset: int = 0) -> np.ndarray:
        if self._host is not None:
            return self._host[offset:][:nbytes]
        return self._bytes[offset:][:nbytes].cpu().numpy()

    def elements(
        self, guarded: Guarded, dtype: torch.dtype, when_dropped: Callable[[], None] | None = None
    ) -> torch.Tensor:
        """`when_dropped` is called once no tensor uses them, but only for host memory."""
        if self._host is None:
            return self._bytes[guarded.start :][: guarded.nbytes].view(dtype)
        inside = self._host[guarded.start :][: guarded.nbytes]
        if when_dropped:
            weakref.finalize(inside, when_dropped).atexit = False
        # A storage of its own, so that the only offset is one that the case asks for.
        return torch.from_numpy(inside).view(dtype)


def torch_site(nbytes: int, device: torch.device) -> Site[TorchMemory]:
    return Site(lambda size: TorchMemory(size, device), nbytes, device.type, _address_space())


def _address_space() -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return 2**62 if limit == resource.RLIM_INFINITY else limit // 8


@dataclass
class _Fresh:
    guarded: Guarded
    call: Call
    """The one that made it."""


class FreshTensors(torch.overrides.TorchFunctionMode):
    """The function makes its own outputs, so they are poisoned and guarded as it asks for them."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._fresh: dict[int, _Fresh] = {}
        """By address."""
        self._dropped: list[tuple[int, int]] = []
        """Addresses, each with the number of the call that had last begun."""
        self._problems: list[Problem] = []
        """Those of the tensors that are gone."""
        self._count = 0

    def begin(self, call: Call, rank: int) -> None:
        self._call, self._rank, self._count = call, rank, 0

    def damage(
        self, call: Call, outputs: Mapping[str, torch.Tensor], padded: bool
    ) -> list[Problem]:
        """Once the device is idle. Of the tensors that `call` made, and those kept from before."""
        held = {name: tensor for name, tensor in outputs.items() if self._holds(tensor)}
        names = {tensor.untyped_storage().data_ptr(): name for name, tensor in held.items()}
        self._forget_dropped()
        problems, self._problems = self._problems, []
        for address, fresh in list(self._fresh.items()):
            # Calls in flight together are looked at in their order.
            if fresh.call.case is call.case and fresh.call.number > call.number:
                continue
            fresh.guarded.name = names.get(address, fresh.guarded.name)
            found = fresh.guarded.damage(call.number, padded=padded and address in names)
            problems += found
            if found or self._device.type != "cpu":
                del self._fresh[address]
        return problems

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        if func in _RESIZERS:
            self._release(args[0])
        out = kwargs.get("out")
        if out is not None:
            return self._with_out(
                func, args, kwargs, out if isinstance(out, tuple | list) else [out]
            )
        result = func(*args, **kwargs)
        if (func in _UNFILLED or func in _FILLED) and self._can_guard(result):
            self._guard(result, func)
        return result

    def _with_out(self, func: Any, args: Any, kwargs: Any, outs: Any) -> Any:
        """torch enlarges an `out` that is too small, which guarded memory does not allow."""
        earlier = [(each, each.detach()) for each in outs if self._holds(each)]
        try:
            return func(*args, **kwargs)
        except RuntimeError as error:
            if not earlier or "not resizable" not in str(error):
                raise
        for tensor, alias in earlier:
            tensor.data = alias
            self._release(tensor)
        return func(*args, **kwargs)

    def _holds(self, tensor: Any) -> bool:
        return _is_plain(tensor) and tensor.untyped_storage().data_ptr() in self._fresh

    def _release(self, tensor: torch.Tensor) -> None:
        if self._holds(tensor):
            tensor.data = tensor.detach().clone()

    def _can_guard(self, tensor: Any) -> bool:
        if not _is_plain(tensor) or tensor.device != self._device or not tensor.numel():
            return False
        return tensor.grad_fn is None and not (tensor.is_conj() or tensor.is_neg())

    def _guard(self, tensor: torch.Tensor, func: Any) -> None:
        self._forget_dropped()
        storage = tensor.untyped_storage()
        raw = torch.empty(0, dtype=torch.uint8, device=self._device).set_(storage)
        if len(self._fresh) >= MOST_GUARDED:
            if func in _UNFILLED:
                raw.copy_(torch.from_numpy(poison.poison_bytes(poison.OUTPUT, raw.numel())))
            return
        self._count += 1
        nbytes, dtype = storage.nbytes(), np.dtype(f"V{tensor.element_size()}")
        plan = GuardPlan.of(self._call, self._rank, f"fresh {self._count}", dtype, written=True)
        site = torch_site(nbytes, self._device)
        name = f"a tensor of shape {tuple(tensor.shape)} from {func.__name__}()"
        guarded = Guarded(name, site, nbytes, plan)
        elements = site.memory.elements(
            guarded, torch.uint8, lambda: self._dropped.append((address, self._call.number))
        )
        if func in _UNFILLED:
            guarded.fill(poison.OUTPUT)
        else:
            elements.copy_(raw)
        offset = elements.storage_offset() // tensor.element_size()
        moved = tensor.new_empty(0)
        tensor.data = moved.set_(elements.untyped_storage(), offset, tensor.shape, tensor.stride())
        address = elements.untyped_storage().data_ptr()
        self._fresh[address] = _Fresh(guarded, self._call)

    def _forget_dropped(self) -> None:
        """Otherwise a loop's temporary tensors would all stay until the call is over."""
        while self._dropped:
            address, number = self._dropped.pop(0)
            if fresh := self._fresh.pop(address, None):
                self._problems += fresh.guarded.damage(number)


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) is torch.Tensor
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested)
        and torch._C._has_storage(tensor)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )
