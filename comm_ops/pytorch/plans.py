"""A plan: a call that is prepared once, and again only when one of its tensors has changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad

from comm_ops.declaration import Operator
from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.failures import Telling, tell_peers
from comm_ops.pytorch.launchers import CpuLauncher
from comm_ops.pytorch.looks import layout_of
from comm_ops.pytorch.tensor_kinds import has_tangent, lazy_kind, refuse_tracing
from comm_ops.pytorch.tensor_watch import CHANGED, watched_call
from comm_ops.pytorch.threads import THIS_THREAD

_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_is_tracing = torch._C._is_tracing
_active_modes = torch._C._len_torch_dispatch_stack


@dataclass(frozen=True)
class BoundCall:
    """A checked call on particular tensors, as they are now."""

    run: Callable[[], None]
    tensors: dict[str, torch.Tensor]
    written: Sequence[torch.Tensor]
    result: Any
    connections: Sequence[Connection] = ()
    launcher: object = None


def make_plan(operator: Operator, bind: Callable[[Any], BoundCall], out: Any) -> Callable[[], Any]:
    """`bind(out)` checks and prepares the call."""
    _refuse_tracing(operator)
    plan = _Plan(operator, bind, out)
    return _quick_launch(plan) if isinstance(plan.bound.launcher, CpuLauncher) else plan.launch


def _refuse_tracing(operator: Operator) -> None:
    refuse_tracing("a plan", f"call comm_ops.{operator.name} instead")


def _state_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    if kind := lazy_kind(tensor):
        return (kind,)
    memory = tensor.data_ptr(), tensor.untyped_storage().nbytes(), tensor.device
    return *memory, *layout_of(tensor), tensor.requires_grad


class _Plan:
    def __init__(self, operator: Operator, bind: Callable[[Any], BoundCall], out: Any) -> None:
        self.operator, self._bind = operator, bind
        self.bound = bind(out)
        self._states = self._current_states()
        self.watch: object = None
        """For the quick launch. None sends it here."""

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
            if isinstance(launcher := self.bound.launcher, CpuLauncher):
                with launcher.connection.turn():
                    self.watch = watched_call(launcher.call, list(self.bound.tensors.values()))
            self.bound.run()
            return self.bound.result

    def _current_states(self) -> dict[str, tuple[Any, ...]]:
        return {name: _state_of(tensor) for name, tensor in self.bound.tensors.items()}

    def _bind_again(self) -> None:
        states = self._current_states()
        changed = " and ".join(name for name in states if states[name] != self._states[name])
        self.watch = None
        try:
            self.bound = self._bind(self.bound.result)
        except (TypeError, ValueError) as error:
            error.args = (f"{changed} changed since this plan was made: {error}",)
            raise
        self._states = self._current_states()


def _quick_launch(plan: _Plan) -> Callable[[], Any]:
    """Spells out what it must, since each Python call would add a twentieth to its time.

    It takes no lock. Only the group's last caller gets through, and the runtime itself notices
    another that comes meanwhile.
    """
    launcher, result = plan.bound.launcher, plan.bound.result
    assert isinstance(launcher, CpuLauncher)
    connection, check = launcher.connection, launcher.check
    run = launcher.runtime["commOpsRunWatchedCall"]

    def launch() -> Any:
        if (
            _is_dynamo_compiling()
            or _is_tracing()
            or _active_modes()
            or forward_ad._current_level >= 0
            or connection.caller is not THIS_THREAD.token
        ):
            return plan.launch()
        try:
            if not (code := run(plan.watch)):
                return result
            if code != CHANGED:
                check(code)
        except BaseException as error:
            tell_peers(plan.connections, error, plan.operator)
            raise
        return plan.launch()

    return launch
