"""Loads the CPython extension that repeats remembered calls. Its source is in native/python.

It only ever says yes: a call that it does not know, or finds fault with, goes the Python way. It is
built when the first call is remembered.
"""

import ctypes
import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._C._dynamo import guards
from torch.autograd import forward_ad
from torch.distributed.distributed_c10d import _world

from comm_ops.build.compiler import NoCompiler
from comm_ops.build.extension import extension_library
from comm_ops.declaration import Operator
from comm_ops.devices.libtorch import libtorch
from comm_ops.pytorch.connection import ALIASES, ALONE, CONNECTIONS
from comm_ops.pytorch.forms import options_of
from comm_ops.pytorch.signatures import signature_of
from comm_ops.pytorch.size_checks import varying_attributes
from comm_ops.pytorch.threads import THIS_THREAD

Result = TypeVar("Result")
_GETTERS = (
    *("dim", "dtype", "device_index", "sizes", "strides"),
    *("storage_offset", "storage_size", "data_ptr"),
)
_THREAD_KEYS = "_ZN3c104impl26raw_local_dispatch_key_setE"
"""c10::impl::raw_local_dispatch_key_set, through which torch's own headers read them."""
_WORD = ctypes.sizeof(ctypes.c_void_p)
_MOST_BYTES_OF_A_TENSOR = 256
quick_empty = guards._empty_strided_cpu  # type: ignore[attr-defined]
"""Inductor's `empty(shape, strides, dtype)`. It is quicker than torch.empty; no mode sees it."""
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


@functools.cache
def extension() -> Any:
    """If it is None, nothing is remembered. Calls on a card need no compiler."""
    try:
        host = _Host()
    except (AttributeError, ValueError) as error:
        text = f"comm_ops checks each call in full, which is slow, on torch {torch.__version__}"
        warnings.warn(f"{text}: {error}", stacklevel=1)
        return None
    try:
        library = extension_library()
    except NoCompiler:
        return None
    make = ctypes.PyDLL(str(library)).commOpsMakeModule
    make.argtypes, make.restype = [ctypes.py_object], ctypes.py_object
    return make(host)


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def uncompiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """For what the extension calls. torch.compile may be trying each new frame in turn."""

    def call(*arguments: Any) -> Result:
        if _is_dynamo_compiling():
            return torch.compiler.disable(call)(*arguments)
        return function(*arguments)

    return call


def _unknown(*arguments: Any) -> None:
    return None


class Shortcut:
    """An operator's ways into its remembered calls. Each gives None if nothing has run."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._parameters: object = None
        self.call: Callable[..., Any] = _unknown
        """`call(arguments, keywords)` takes and gives what `comm_ops.<operator>` does."""
        self.repeat: Callable[..., Any] = _unknown
        """`repeat(inputs, attributes, group, out, direct)` takes tuples, and gives the outputs."""

    def key(
        self, inputs: Any, attributes: Any, out: Any, *, direct: bool, any_sizes: bool
    ) -> bytes | None:
        """Where a group must keep a call for these to find it. None if they never would."""
        if (module := extension()) is None:
            return None
        if self._parameters is None:
            self._parameters = parameters = module.parameters(_Parameters(self._operator))
            self.call = functools.partial(module.call, parameters)
            self.repeat = functools.partial(module.repeat, parameters)
        return module.key(self._parameters, inputs, attributes, out, direct, any_sizes)


shortcut_of = functools.cache(Shortcut)


class _Parameters:
    def __init__(self, operator: Operator) -> None:
        self.identity = id(operator)
        """`shortcut_of` keeps the operator alive."""
        parameters = signature_of(operator).parameters
        self.places = {name: place for place, name in enumerate(parameters)}
        self.defaults = tuple(p.default for p in parameters.values() if p.default is not p.empty)
        """Those of the last parameters."""
        self.choices = tuple(options_of(operator).values())
        """For each option, the values that it may have."""
        varying = varying_attributes(operator)
        self.varying = tuple(each in varying for each in operator.attributes)
        self.inputs, self.attributes = len(operator.inputs), len(operator.attributes)
        self.outputs, self.communicates = len(operator.outputs), bool(operator.communicates)


class _Host:
    def __init__(self) -> None:
        self.tensor_class, self.parameter_class = torch.Tensor, torch.nn.Parameter
        self.is_grad_enabled = torch.is_grad_enabled
        self.has_function_mode = torch._C._is_torch_function_mode_enabled
        self.mark_written = torch._C._increment_version
        self.forward_ad, self.world, self.this_thread = forward_ad, _world, THIS_THREAD
        self.connections, self.aliases, self.alone = CONNECTIONS, ALIASES, ALONE
        loaded_torch = libtorch()
        for name in _GETTERS:
            setattr(self, f"get_{name}", address_of(loaded_torch[f"aoti_torch_get_{name}"]))
        ctypes.c_uint64.in_dll(loaded_torch, _THREAD_KEYS)  # It raises if there is none.
        self.library, self.thread_keys_name = loaded_torch._handle, _THREAD_KEYS.encode()
        with torch.inference_mode(False):
            self.handle_offset, self.keys_offset, self.autograd_offset = _offsets()


def _offsets() -> tuple[int, int, int]:
    """They differ between versions of torch.

    The first is where a Python tensor keeps its at::Tensor, which is a pointer to a TensorImpl.
    The others are where that keeps its dispatch keys, and the pointer to its autograd state.
    """
    sample = quick_empty((1,), (1,), torch.float32)
    body, keys = sample._cdata, torch._C._dispatch_keys(sample).raw_repr()
    handle_offset = _offset_of(body, id(sample), torch._C.TensorBase.__basicsize__)
    keys_offset = _offset_of(keys, body, _MOST_BYTES_OF_A_TENSOR)
    empty = [offset for offset in range(0, keys_offset, _WORD) if not _word_at(body + offset)]
    sample.requires_grad = True
    (autograd_offset,) = (offset for offset in empty if _word_at(body + offset))
    return handle_offset, keys_offset, autograd_offset


def _offset_of(word: int, address: int, most_bytes: int) -> int:
    for offset in range(0, most_bytes, _WORD):
        if _word_at(address + offset) == word:
            return offset
    raise ValueError("its tensors are laid out in an unknown way")


def _word_at(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value
