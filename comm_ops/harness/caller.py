"""What the harness asks of each kind of `--impl`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.inputs import make_input
from comm_ops.control.group import Group
from comm_ops.results import Problem

Arrays = dict[str, np.ndarray]


@dataclass
class Observation:
    """What one call left behind. An output that is malformed is a problem, and is not listed."""

    outputs: Arrays = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


class Invocation(Protocol):
    """One call, whose inputs are in place and whose outputs hold poison."""

    def stage(self) -> str | None:
        """Take the call as far as it may be refused, and return the refusal if it is."""

    def launch(self) -> None:
        """Start the rest of it, without waiting."""

    def abandon(self) -> None:
        """Drop a call that this rank or another refused."""

    def overwrite_inputs(self) -> None: ...

    def observe(self) -> Observation:
        """The outputs may live in the operator's own memory, so copy them to keep them."""


class Caller(Protocol):
    kernel: str | None
    """The device whose kernel it runs. None for a function written in Python."""

    def connect(self, group: Group) -> None:
        """Collective over the whole job. Later calls go to this rank's `group`."""

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> Invocation:
        """Calls in one slot reuse its addresses. Calls in flight together need different slots."""

    def synchronize(self) -> None: ...

    def release(self) -> None:
        """Free the slots, once no peer can be reading them."""


def inputs_for(
    caller: Caller, call: Call, rank: int, tick: Callable[[], None] = lambda: None
) -> Arrays:
    call = call.run_by(caller.kernel)
    return {tensor.name: make_input(call, tensor, rank, tick) for tensor in call.on(rank).inputs}
