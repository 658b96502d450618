"""Loads the CPython extension that repeats remembered calls. Its source is in native/python.

It only ever says yes: a call that it does not know, or finds fault with, goes the Python way. It is
built when the first call is remembered.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad
from torch.distributed.distributed_c10d import _world

from comm_ops.build.compiler import NoCompiler
from comm_ops.build.extension import extension_library
from comm_ops.declaration import Operator
from comm_ops.pytorch.connection import ALIASES, ALONE, CONNECTIONS
from comm_ops.pytorch.forms import options_of
from comm_ops.pytorch.signatures import signature_of
from comm_ops.pytorch.size_checks import varying_attributes
from comm_ops.pytorch.threads import THIS_THREAD

Result = TypeVar("Result")
_GETTERS = (
    *("dim", "numel", "dtype", "sizes", "strides"),
    *("storage_offset", "storage_size", "data_ptr"),
)
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


@functools.cache
def extension() -> Any:
    """None where there is no compiler, which calls on a card do not need. Nothing is remembered."""
    try:
        library = extension_library()
    except NoCompiler:
        return None
    make = ctypes.PyDLL(str(library)).commOpsMakeModule
    make.argtypes, make.restype = [ctypes.py_object], ctypes.py_object
    return make(_Host())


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
        self.dispatch_modes = torch._C._len_torch_dispatch_stack
        self.has_function_mode = torch._C._is_torch_function_mode_enabled
        self.mark_written = torch._C._increment_version
        self.forward_ad, self.world, self.this_thread = forward_ad, _world, THIS_THREAD
        self.connections, self.aliases, self.alone = CONNECTIONS, ALIASES, ALONE
        self.handle_offset = _handle_offset()
        # The search for a name goes on in the libraries that this one needs.
        loaded_torch = ctypes.CDLL(torch._C.__file__)
        for name in _GETTERS:
            setattr(self, f"get_{name}", address_of(loaded_torch[f"aoti_torch_get_{name}"]))


def _handle_offset() -> int:
    """Where a Python tensor keeps its at::Tensor, which is one pointer to the TensorImpl."""
    tensor, word = torch.empty(0, device="cpu"), ctypes.sizeof(ctypes.c_void_p)
    words = ctypes.c_size_t * (torch._C.TensorBase.__basicsize__ // word)
    return word * list(words.from_address(id(tensor))).index(tensor._cdata)
