"""The operators' Autograd kernels. They record a call, and later run its gradient.py."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from comm_ops.declaration import Operator
from comm_ops.pytorch import collectives, general
from comm_ops.pytorch.autograd_kernels import (
    apply_node,
    below_autograd,
    is_plain_call,
    outer_tangents,
)
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.derivative_rules import NEEDS, Rule, rules_of
from comm_ops.pytorch.dispatched import options_in, real, split
from comm_ops.pytorch.failures import Telling
from comm_ops.pytorch.forms import BACKWARD, options_of
from comm_ops.pytorch.groups import PLACE_MARK
from comm_ops.pytorch.ordering import IDENTITY_BACKWARD, current_tracer, tracing_call
from comm_ops.pytorch.watching import watched

_real = watched(real)


def of_ordinary(operator: Operator, keys: Any, *arguments: Any) -> Any:
    if is_plain_call(keys, arguments[: len(operator.inputs)]):
        with torch._C._AutoDispatchBelowAutograd():
            return _real(operator, *arguments)
    overload = getattr(torch.ops.comm_ops, operator.name).default
    inputs, attributes, group_name, place = split(operator, arguments)
    options = options_in(operator, arguments)
    pairs = zip(operator.inputs, inputs, strict=True) if torch.is_grad_enabled() else ()
    needs = {each.name for each, tensor in pairs if tensor is not None and tensor.requires_grad}
    if needs and options.get(BACKWARD) == "identity":
        place |= IDENTITY_BACKWARD

    def apply(placed_name: str) -> Any:
        below = below_autograd(overload, keys, (*attributes, placed_name, *options.values()))
        call = _Call(operator, below, attributes, group_name, options, needs)
        outputs = apply_node(_node_class(operator.name), call, *inputs)
        if needs and isinstance(outputs, tuple):
            _spare_zeros(outputs)
        return outputs

    if not operator.communicates or (tracer := current_tracer()) is None:
        return apply(f"{group_name}{PLACE_MARK}{place}" if place else group_name)
    with tracing_call(tracer, group_name, place & IDENTITY_BACKWARD) as placed_name:
        return apply(placed_name)


def of_general(operator: Operator, keys: Any, *arguments: Any) -> Any:
    pairs = zip(operator.inputs, arguments, strict=False)
    leaves = [(each.name, leaf) for each, value in pairs for leaf in tree_leaves(value)]
    general.refuse_derivatives(operator, [pair for pair in leaves if pair[1] is not None])
    overload = getattr(torch.ops.comm_ops, operator.name).default
    return below_autograd(overload, keys, ())(*arguments)


def has_identity_backward(operator: Operator) -> bool:
    rule, _ = rules_of(operator)
    return rule is not None and BACKWARD in rule.wanted and BACKWARD in options_of(operator)


def _spare_zeros(outputs: Sequence[torch.Tensor | None]) -> None:
    """For the gradients of unused outputs. Done any earlier, it would apply to tangents too."""
    nodes = (each.grad_fn for each in outputs if each is not None)
    node: Any = next((each for each in nodes if hasattr(each, "set_materialize_grads")), None)
    if node is not None:
        node.set_materialize_grads(False)


class _Call:
    """All of a call but its tensors."""

    def __init__(
        self,
        operator: Operator,
        below: Callable[..., Any],
        attributes: Sequence[Any],
        group_name: str,
        options: Mapping[str, str],
        needs: set[str],
    ) -> None:
        self.operator, self.below, self.needs = operator, below, needs
        self.backward = options.get(BACKWARD, "sum")
        self._attributes, self._group_name = attributes, group_name
        self._origin: torch.Tensor | None = None
        self._shapes: dict[str, Any] = {}
        self._forms: dict[str, Any] = {}

    def note(self, rule: Rule, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """What the rule needs to know of tensors that are not saved."""
        for name, index in rule.shapes.items():
            self._shapes[name] = None if inputs[index] is None else inputs[index].shape
        for name, index in rule.zeros_if_unused.items() if len(outputs) > 1 else ():
            if (output := outputs[index]) is not None:
                self._forms[name] = output.shape, output.dtype, output.device

    def note_origin(self) -> None:
        if self.operator.communicates:
            self._origin = collectives.origin_of_last_call(self._group_name)

    def known(self, rule: Rule, kept: Sequence[Any]) -> dict[str, Any]:
        group_name = collectives.GroupName(self._group_name)
        group_name.origin = self._origin
        names = (*rule.tensors, *(each.name for each in self.operator.attributes))
        known = {"operator": self.operator, NEEDS: self.needs, BACKWARD: self.backward}
        known.update(self._shapes)
        known.update(zip(names, (*kept, *self._attributes), strict=True), group_name=group_name)
        return known

    def by_name(self, gradients: Sequence[torch.Tensor | None]) -> dict[str, Any]:
        pairs = zip(self.operator.outputs, gradients, strict=True)
        named = {f"d_{each.name}": gradient for each, gradient in pairs}
        for name, (shape, dtype, device) in self._forms.items():
            if named[name] is None:
                named[name] = torch.zeros(shape, dtype=dtype, device=device)
        return named

    def telling(self) -> Telling:
        communicates = self.operator.communicates
        return Telling(lambda: [connection_of(self._group_name)] if communicates else [])


def _without_autocast() -> Any:
    """The call's tensors have been cast already, and all ranks must send the same dtypes."""
    is_on = torch._C._is_any_autocast_enabled()
    return torch._C._DisableAutocast() if is_on else contextlib.nullcontext()


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *inputs: Any) -> Any:
        ctx.call = call
        gradient, tangent = rules_of(call.operator)
        result = call.below(*inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        if gradient and call.needs:
            ctx.save_for_backward(*gradient.kept((*inputs, *outputs), call.needs))
            call.note(gradient, inputs, outputs)
            call.note_origin()
        if tangent:
            ctx.save_for_forward(*tangent.kept((*inputs, *outputs), call.needs))
            if tangent.shapes:
                call.note(tangent, inputs, ())
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[Any, ...]:
        call = ctx.call
        operator, (rule, _) = call.operator, rules_of(call.operator)
        # Activation checkpointing makes whole calls again here, and they answer for themselves.
        kept = ctx.saved_tensors
        with call.telling(), _without_autocast():
            if rule is None:
                raise NotImplementedError(
                    f"comm_ops.{operator.name} has no gradient, so it cannot be differentiated: "
                    "call it under torch.no_grad(), or detach its inputs"
                )
            if call.backward == "identity" and BACKWARD not in rule.wanted:
                raise NotImplementedError(
                    f"the gradient.py of {operator.name} does not take {BACKWARD}: leave it out "
                    "of the call, and divide the loss by the rank count"
                )
            results = rule(call.known(rule, kept) | call.by_name(gradients))
        padded = (None, *results, *[None] * len(ctx.needs_input_grad))
        pairs = zip(padded, ctx.needs_input_grad, strict=False)
        return tuple(gradient if needed else None for gradient, needed in pairs)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        operator, (_gradient, rule) = ctx.call.operator, rules_of(ctx.call.operator)
        with ctx.call.telling(), _without_autocast():
            if rule is None:
                raise NotImplementedError(
                    f"comm_ops.{operator.name} has no tangent, so forward-mode AD cannot pass "
                    "through it: give it tensors without tangents"
                )
            names = (f"t_{each.name}" for each in operator.inputs)
            with outer_tangents(ctx.saved_tensors) as kept:
                results = rule(ctx.call.known(rule, kept) | dict(zip(names, tangents, strict=True)))
        return results[0] if len(results) == 1 else results


@functools.cache
def _node_class(name: str) -> type:
    """So that a tensor's grad_fn names the operator."""
    return type(f"comm_ops_{name}_", (_Node,), {})
