"""The names that `comm_ops` offers to PyTorch programs."""

import functools
import math
import operator as python_operator
import sys
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

from comm_ops.declaration import Operator, find_operator, list_operators
from comm_ops.devices.memory import host_array
from comm_ops.errors import unknown_name
from comm_ops.pytorch import eager, general
from comm_ops.pytorch.checks import check_options
from comm_ops.pytorch.connection import ALONE
from comm_ops.pytorch.failures import audience_of, tell_peers
from comm_ops.pytorch.forms import is_ordinary, other_groups
from comm_ops.pytorch.functions import make_function
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.kernels import use_kernel
from comm_ops.pytorch.plans import make_plan
from comm_ops.pytorch.routing import as_outputs, route
from comm_ops.pytorch.torch_ops import OPERATORS, register

__all__ = ["empty", "function_of", "load_project", "plan", "register", "use_kernel"]


def function_of(name: str) -> Callable[..., Any]:
    operator = OPERATORS.get(name) or find_operator(name)
    return _function(operator, route if is_ordinary(operator) else general.call)


def through_torch_ops(operator: Operator) -> Callable[..., Any]:
    """`torch.ops.comm_ops.<name>`, taking attributes and process groups by keyword."""
    overload = getattr(torch.ops.comm_ops, operator.name)
    groups = ["group", *other_groups(operator)] if operator.communicates else []

    def function(*inputs: Any, **keywords: Any) -> Any:
        names = [keywords[each].group_name if keywords[each] else "" for each in groups]
        return overload(*inputs, *(keywords[each.name] for each in operator.attributes), *names)

    return function


def load_project(folder: Path | str) -> None:
    """Offer a project's operators as `comm_ops.<name>` and `torch.ops.comm_ops.<name>`."""
    package = sys.modules["comm_ops"]
    for operator in list_operators(folder):
        if not operator.bundled:
            if operator.name not in OPERATORS and operator.name in dir(package):
                raise ValueError(f"{operator.directory}: comm_ops.{operator.name} is taken")
            register(operator)
            setattr(package, operator.name, function_of(operator.name))


def plan(name: str, /, *arguments: Any, **keywords: Any) -> Callable[[], Any]:
    """Check and prepare a call of `comm_ops.<name>` once.

    Each call of the result runs it on what the same tensors hold then, and returns the outputs.
    A tensor may get new storage meanwhile. It records no gradient.
    """
    if name not in OPERATORS:
        error = ValueError(unknown_name("operator", name, OPERATORS))
        tell_peers(audience_of({"group": len(arguments)}, arguments, keywords), error)
        raise error
    action = _plan if is_ordinary(OPERATORS[name]) else general.plan
    return _function(OPERATORS[name], action)(*arguments, **keywords)


def empty(
    shape: Sequence[int] | int,
    dtype: torch.dtype | None = None,
    group: dist.ProcessGroup | DeviceMesh | None = None,
) -> torch.Tensor:
    """An uninitialised CPU tensor that the ranks of this host can read in place, with no copy."""
    if group is not None:
        member_group(group)
    lengths = tuple(map(python_operator.index, [shape] if isinstance(shape, int) else shape))
    if any(length < 0 for length in lengths):
        raise ValueError(f"shape is {lengths}, but no length may be negative")
    dtype = dtype or torch.get_default_dtype()
    size = math.prod(lengths) * dtype.itemsize
    if size == 0:
        return torch.empty(lengths, dtype=dtype, device="cpu")
    if size > sys.maxsize:
        raise ValueError(f"shape is {lengths}, which is too large to address")
    device = ALONE.device("cpu")
    device.acl.commOpsSetSimulation(False)
    buffer = device.allocate(size)
    memory = host_array(buffer.address, size)
    weakref.finalize(memory, buffer.free).atexit = False
    # Detached, so that autograd sees a tensor of its own and not a view.
    return torch.frombuffer(memory, dtype=dtype).view(lengths).detach()


_function = functools.cache(make_function)


def _plan(
    operator: Operator, inputs: Any, attributes: Any, group: Any, out: Any, **options: Any
) -> Any:
    check_options(operator, options)

    def bind(out: Any) -> Any:
        outputs = None if out is None else as_outputs(out)
        return eager.bind(operator, inputs, attributes, group, outputs)

    return make_plan(operator, bind, out)
