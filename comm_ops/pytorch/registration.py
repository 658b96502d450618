"""Defines one operator for torch's dispatcher, its compilers and its tracers.

This runs in the middle of `import torch`, so whatever is slow to import, or imports the device
layer, waits for the first call.
"""

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._higher_order_ops.effects import _EffectType, _register_effectful_op
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx.node import has_side_effect
from torch.jit._builtins import _register_builtin

from comm_ops.declaration import Operator
from comm_ops.pytorch.tensor_kinds import dtensors_in
from comm_ops.pytorch.threads import THIS_THREAD

Kernel = Callable[..., Any]
# Where torch.compile has given up on a caller's frame, it would try each of a kernel's in turn.
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


@functools.cache
def module(name: str) -> Any:
    return importlib.import_module(f"comm_ops.pytorch.{name}")


def lazily(module_name: str, function: str, *leading: Any) -> Kernel:
    """A function of a module of this package, with its first arguments."""

    def call(*arguments: Any) -> Any:
        if _is_dynamo_compiling():
            return torch.compiler.disable(call)(*arguments)
        return getattr(module(module_name), function)(*leading, *arguments)

    return call


def define(
    library: torch.library.Library,
    schema: str,
    *,
    real: Kernel,
    fake: Kernel,
    autograd: Kernel | None,
    groups: Mapping[str, int],
    traceable: bool = True,
    operator: Operator | None = None,
) -> None:
    """`groups` are the positions of the parameters that name groups. `autograd` takes a key set.

    An operator with a group has an effect: no pass may move, merge, remove or fold its calls.
    """
    name = schema.partition("(")[0]
    tags = [torch.Tag.pt2_compliant_tag] if traceable else []
    if groups:
        # Without this, a call on constants is made while it is traced.
        tags.append(torch.Tag.nondeterministic_seeded)
    # For TorchScript. It takes no second opinion where the schema says what is written.
    analysis = "CONSERVATIVE" if groups and "!" not in schema else ""
    library.define(schema, alias_analysis=analysis, tags=tuple(tags))
    library.impl(name, _telling(real, groups, operator), "CompositeExplicitAutograd")
    torch.library.register_fake(f"{library.ns}::{name}", fake, lib=library)
    if autograd:
        shifted = {each: index + 1 for each, index in groups.items()}
        library.impl(name, _telling(autograd, shifted, operator), "Autograd", with_keyset=True)
    if operator and operator.autocast:
        for key in ("AutocastCPU", "AutocastPrivateUse1"):
            library.impl(
                name, _telling(lazily("autocast", "kernel", operator), groups, operator), key
            )
    if not groups:
        return
    packet = getattr(getattr(torch.ops, library.ns), name)
    for entry in (packet, packet.default):
        # Arguments that do not fit the schema are turned down before any kernel runs. This changes
        # the entry's hash, so it comes before the entry goes into any of torch's tables.
        entry._op = _telling(_taking_dtensors(entry._op, name, operator), groups, operator)
        _register_builtin(entry._op, f"{library.ns}::{name}")
        has_side_effect(entry)
    if traceable:
        _register_effectful_op(packet.default, _EffectType.ORDERED)
        rule = lazily("functionalizing", "functionalize")
        torch.library.register_torch_dispatch(
            f"{library.ns}::{name}", FunctionalTensorMode, rule, lib=library
        )


def _taking_dtensors(entry: Kernel, name: str, operator: Operator | None) -> Kernel:
    """Above the dispatcher, so that autograd and the compilers see a call on local tensors."""

    @functools.wraps(entry)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if dtensors_in(arguments) or (keywords and dtensors_in(keywords.values())):
            if operator is None:
                raise TypeError(
                    f"{name} takes no DTensors: pass the tensor's .to_local(), or change its "
                    "placement with .redistribute()"
                )
            return module("dtensors").through_torch_ops(operator, entry, arguments, keywords)
        return entry(*arguments, **keywords)

    return call


def _telling(function: Kernel, groups: Mapping[str, int], operator: Operator | None) -> Kernel:
    if not groups:
        return function

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if _is_dynamo_compiling():
            return torch.compiler.disable(call)(*arguments, **keywords)
        # This is failures.Telling spelt out, since each call passes through here three times.
        if THIS_THREAD.in_call:
            return function(*arguments, **keywords)
        try:
            try:
                THIS_THREAD.in_call = True
                return function(*arguments, **keywords)
            finally:
                THIS_THREAD.in_call = False
        except BaseException as error:
            failures = module("failures")
            failures.tell_peers(failures.audience_of(groups, arguments, keywords), error, operator)
            raise

    return call
