"""The Autograd kernels: backward and forward mode, also under torch.func.

torch.library.register_autograd drops tangents without a word, and does not work with torch.func.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import companion_file, load_function, load_module
from comm_ops.pytorch import collectives, general
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.dispatched import options_in, real, split
from comm_ops.pytorch.failures import Telling
from comm_ops.pytorch.forms import BACKWARD, options_of
from comm_ops.pytorch.ordering import current_tracer, never_recomputed, tracing_call
from comm_ops.pytorch.watching import watched

_CPU = torch._C.DispatchKey.CPU
_real = watched(real)
_under_torch_func = torch._C._are_functorch_transforms_active
_TRANSPOSES = {
    "all_gather": "reduce_scatter",
    "all_reduce": "all_reduce",
    "reduce_scatter": "all_gather",
}


def of_ordinary(operator: Operator, keys: Any, *arguments: Any) -> Any:
    if _is_plain_call(keys, arguments[: len(operator.inputs)]):
        with torch._C._AutoDispatchBelowAutograd():
            return _real(operator, *arguments)
    overload = getattr(torch.ops.comm_ops, operator.name).default
    inputs, attributes, group_name, _ = split(operator, arguments)
    options = options_in(operator, arguments)

    def apply(*last: Any) -> Any:
        below = _below_autograd(overload, keys, (*attributes, *last))
        call = _Call(operator, below, attributes, group_name, torch.is_grad_enabled(), options)
        return _apply(_node_class(operator.name), call, *inputs)

    if not operator.communicates or (tracer := current_tracer()) is None:
        return apply(*arguments[len(inputs) + len(attributes) :])
    with tracing_call(tracer, group_name) as placed_name:
        return apply(placed_name, *options.values())


def _is_plain_call(keys: Any, inputs: Sequence[torch.Tensor | None]) -> bool:
    """Whether no derivative is wanted, and the dispatcher would go straight on to the kernel."""
    if (keys & torch._C._after_autograd_keyset).highestPriorityTypeId() != _CPU:
        return False
    backward = torch.is_grad_enabled()
    for tensor in inputs:
        # A compiled graph enters a dual level without telling the forward_ad module.
        if tensor is not None and (
            (backward and tensor.requires_grad) or torch._unpack_dual(tensor, 0)[1] is not None
        ):
            return False
    return True


def of_general(operator: Operator, keys: Any, *arguments: Any) -> Any:
    pairs = zip(operator.inputs, arguments, strict=False)
    leaves = [(each.name, leaf) for each, value in pairs for leaf in tree_leaves(value)]
    general.refuse_derivatives(operator, [pair for pair in leaves if pair[1] is not None])
    overload = getattr(torch.ops.comm_ops, operator.name).default
    return _below_autograd(overload, keys, ())(*arguments)


def of_collective(
    name: str, keys: Any, tensor: torch.Tensor, group_name: str, origin: torch.Tensor | None = None
) -> torch.Tensor:
    overload = getattr(torch.ops.comm_ops_collectives, name).default
    below = _below_autograd(overload, keys, (group_name, origin))
    with never_recomputed(current_tracer()):
        return _apply(_Collective, (name, below, group_name, origin), tensor)


def _below_autograd(overload: Any, keys: Any, last: Sequence[Any]) -> Callable[..., Any]:
    backward, forward = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def run(*tensors: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return overload.redispatch(keys & torch._C._after_autograd_keyset, *tensors, *last)

    def run_for_outer_transforms(*tensors: Any) -> Any:
        # Function.forward switches both modes off, but the transforms round this one need them.
        with torch.set_grad_enabled(backward), forward_ad._set_fwd_grad_enabled(forward):
            return run(*tensors)

    return run_for_outer_transforms if _under_torch_func() else run


def _apply(node: Any, *arguments: Any) -> Any:
    """As in torch's own kernels, it serves one torch.func transform; the dispatcher goes on."""
    if not _under_torch_func():
        return super(torch.autograd.Function, node).apply(*arguments)
    with enable_single_level_autograd_function():
        return super(torch.autograd.Function, node).apply(*arguments)


@contextlib.contextmanager
def _outer_tangents(tensors: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Around a rule for tangents, which torch runs with forward mode off. Gives the primals."""
    if not _under_torch_func():
        yield tensors
        return
    with forward_ad._set_fwd_grad_enabled(True):
        yield [each if each is None else torch._unpack_dual(each, 0)[0] for each in tensors]


class _Collective(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, tensor: torch.Tensor) -> torch.Tensor:
        ctx.kind, below, ctx.group_name, ctx.origin = call
        return below(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        transpose = getattr(torch.ops.comm_ops_collectives, _TRANSPOSES[ctx.kind])
        return None, transpose(gradient, ctx.group_name, ctx.origin)

    @staticmethod
    def jvp(ctx: Any, _: None, tangent: torch.Tensor) -> torch.Tensor:
        same = getattr(torch.ops.comm_ops_collectives, ctx.kind)
        with _outer_tangents(()):
            return same(tangent, ctx.group_name, ctx.origin)


class _Rule:
    """`gradient` or `tangent` of an operator's gradient.py. It names what it takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.wanted = tuple(inspect.signature(function).parameters)

    def __call__(self, known: Mapping[str, Any]) -> tuple[Any, ...]:
        results = self._function(**{name: known[name] for name in self.wanted})
        return results if isinstance(results, tuple) else (results,)


@functools.cache
def _rules(operator: Operator) -> tuple[_Rule | None, _Rule | None]:
    path = companion_file(operator, "gradient.py")
    if path is None:
        return None, None
    tangent = getattr(load_module(path), "tangent", None)
    return _Rule(load_function(path, "gradient")), _Rule(tangent) if tangent else None


def has_identity_backward(operator: Operator) -> bool:
    rule, _ = _rules(operator)
    return rule is not None and BACKWARD in rule.wanted and BACKWARD in options_of(operator)


class _Call:
    """All of a call but its tensors."""

    def __init__(
        self,
        operator: Operator,
        below: Callable[..., Any],
        attributes: Sequence[Any],
        group_name: str,
        grad_enabled: bool,
        options: Mapping[str, str],
    ) -> None:
        self.options = {name: values[0] for name, values in options_of(operator).items()} | {
            **options
        }
        self.operator, self.below, self.grad_enabled = operator, below, grad_enabled
        self._attributes = attributes
        self.group_name = collectives.GroupName(group_name)

    def note_origin(self) -> None:
        seen_by_torch = torch._C._len_torch_dispatch_stack()
        last_call = (torch.ops.comm_ops_collectives if seen_by_torch else collectives).last_call
        self.group_name.origin = last_call(str(self.group_name))

    def kept(self, rule: _Rule, tensors: Sequence[Any]) -> list[Any]:
        pairs = zip(self.operator.tensors, tensors, strict=True)
        return [tensor for declared, tensor in pairs if declared.name in rule.wanted]

    def known(self, rule: _Rule, kept: Sequence[Any]) -> dict[str, Any]:
        operator = self.operator
        names = [each.name for each in operator.tensors if each.name in rule.wanted]
        names += [each.name for each in operator.attributes]
        values = dict(zip(names, (*kept, *self._attributes), strict=True))
        return {"operator": operator, **values, **self.options, "group_name": self.group_name}

    def telling(self) -> Telling:
        communicates = self.operator.communicates
        return Telling(lambda: [connection_of(str(self.group_name))] if communicates else [])


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *inputs: Any) -> Any:
        ctx.call = call
        gradient, tangent = _rules(call.operator)
        outputs = call.below(*inputs)
        tensors = (*inputs, *(outputs if isinstance(outputs, tuple) else (outputs,)))
        if gradient and call.grad_enabled and any(ctx.needs_input_grad):
            ctx.save_for_backward(*call.kept(gradient, tensors))
            if call.operator.communicates:
                call.note_origin()
        if tangent:
            ctx.save_for_forward(*call.kept(tangent, tensors))
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
        operator, (rule, _) = ctx.call.operator, _rules(ctx.call.operator)
        # Activation checkpointing makes whole calls again here, and they answer for themselves.
        kept = ctx.saved_tensors
        with ctx.call.telling():
            if rule is None:
                raise NotImplementedError(
                    f"comm_ops.{operator.name} has no gradient, so it cannot be differentiated: "
                    "call it under torch.no_grad(), or detach its inputs"
                )
            if ctx.call.options.get(BACKWARD) == "identity" and BACKWARD not in rule.wanted:
                raise NotImplementedError(
                    f"the gradient.py of {operator.name} does not take {BACKWARD}: leave it out "
                    "of the call, and divide the loss by the rank count"
                )
            names = (f"d_{each.name}" for each in operator.outputs)
            results = rule(ctx.call.known(rule, kept) | dict(zip(names, gradients, strict=True)))
        padded = (None, *results, *[None] * len(ctx.needs_input_grad))
        pairs = zip(padded, ctx.needs_input_grad, strict=False)
        return tuple(gradient if needed else None for gradient, needed in pairs)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        operator, (_gradient, rule) = ctx.call.operator, _rules(ctx.call.operator)
        with ctx.call.telling():
            if rule is None:
                raise NotImplementedError(
                    f"comm_ops.{operator.name} has no tangent, so forward-mode AD cannot pass "
                    "through it: give it tensors without tangents"
                )
            names = (f"t_{each.name}" for each in operator.inputs)
            with _outer_tangents(ctx.saved_tensors) as kept:
                results = rule(ctx.call.known(rule, kept) | dict(zip(names, tangents, strict=True)))
        return results[0] if len(results) == 1 else results


@functools.cache
def _node_class(name: str) -> type:
    """So that a tensor's grad_fn names the operator."""
    return type(f"comm_ops_{name}_", (_Node,), {})
