"""A plan: a call that is prepared once, and again only when one of its tensors has changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from comm_ops.declaration import Operator
from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.failures import Telling, tell_peers
from comm_ops.pytorch.launchers import Launcher, layout_of
from comm_ops.pytorch.prepared import for_plan
from comm_ops.pytorch.tensor_kinds import has_tangent, lazy_kind, refuse_tracing

_is_dynamo_compiling = torch.compiler.is_dynamo_compiling


@dataclass(frozen=True)
class BoundCall:
    """A checked call on particular tensors, as they are now."""

    run: Callable[[], None]
    tensors: dict[str, torch.Tensor]
    written: Sequence[torch.Tensor]
    result: Any
    connections: Sequence[Connection] = ()
    launcher: Launcher | None = None
    """What `run` launches, if the extension may do that itself."""


def make_plan(operator: Operator, bind: Callable[[Any], BoundCall], out: Any) -> Callable[[], Any]:
    """`bind(out)` checks and prepares the call."""
    _refuse_tracing(operator)
    plan = _Plan(operator, bind, out)
    result = plan.bound.result

    def launch() -> Any:
        try:
            if not _is_dynamo_compiling() and plan.launch_unchanged():
                return result
        except BaseException as error:
            tell_peers(plan.connections, error, operator)
            raise
        return plan.launch()

    return launch


def _refuse_tracing(operator: Operator) -> None:
    refuse_tracing("a plan", f"call comm_ops.{operator.name} instead")


class _State(NamedTuple):
    form: object
    memory: object = None


def _state_of(tensor: torch.Tensor) -> _State:
    if kind := lazy_kind(tensor):
        return _State(kind)
    form = *layout_of(tensor), tensor.device, tensor.requires_grad
    return _State(form, (tensor.data_ptr(), tensor.untyped_storage().nbytes()))


class _Plan:
    def __init__(self, operator: Operator, bind: Callable[[Any], BoundCall], out: Any) -> None:
        self.operator, self._bind = operator, bind
        self.bound = bind(out)
        self._states = self._current_states()
        self.launch_unchanged: Callable[[], bool | None] = bool
        """The extension's launch. False or None if nothing has run, and `launch` has to."""

    def connections(self) -> Sequence[Connection]:
        return self.bound.connections

    def launch(self) -> Any:
        if _is_dynamo_compiling():
            return torch.compiler.disable(self.launch)()
        with Telling(self.connections, self.operator):
            _refuse_tracing(self.operator)
            for connection in self.connections():
                connection.require_usable()
            for name, tensor in self.bound.tensors.items():
                if has_tangent(tensor):
                    raise NotImplementedError(
                        f"{name} has a tangent, but a plan records no derivative: call "
                        f"comm_ops.{self.operator.name} instead"
                    )
            if self._current_states() != self._states:
                self._bind_again()
            if launcher := self.bound.launcher:
                outputs = tuple(self.bound.written)
                inputs = tuple(self.bound.tensors.values())[: -len(outputs)]
                self.launch_unchanged = for_plan(launcher, inputs, outputs)
            self.bound.run()
            return self.bound.result

    def _current_states(self) -> dict[str, _State]:
        return {name: _state_of(tensor) for name, tensor in self.bound.tensors.items()}

    def _bind_again(self) -> None:
        states = self._current_states()
        moved = [name for name in states if states[name] != self._states[name]]
        # The extension follows a tensor to new memory, so a move may be long past.
        reformed = [name for name in moved if states[name].form != self._states[name].form]
        changed = " and ".join(reformed or moved)
        self.launch_unchanged = bool
        try:
            self.bound = self._bind(self.bound.result)
        except (TypeError, ValueError) as error:
            error.args = (f"{changed} changed since this plan was made: {error}",)
            raise
        self._states = self._current_states()
