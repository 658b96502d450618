"""What the harness asks of each kind of `--impl`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.hand_over import partly_filled_inputs
from comm_ops.cases.inputs import make_input
from comm_ops.control.group import Group
from comm_ops.declaration import Group as DeclaredGroup
from comm_ops.declaration import Operator
from comm_ops.declaration.shapes import Shape
from comm_ops.results import Problem

Arrays = dict[str, np.ndarray]


@dataclass
class Observation:
    """What one call left behind. An output that is malformed is a problem, and is not listed.

    A partly filled output may lack the rows at its end that were never written.
    """

    outputs: Arrays = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    computed_shapes: dict[str, Shape] = field(default_factory=dict)

    def copied(self) -> "Observation":
        """One that later calls cannot change."""
        outputs = {name: values.copy() for name, values in self.outputs.items()}
        return Observation(outputs, self.problems, self.computed_shapes)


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

    def connect(self, ranks: Group, groups: Sequence[Group | None] = ()) -> None:
        """Collective over the whole job. Later calls are made with the other `ranks`.

        `groups` has this rank's part of each declared group, or None for an empty one. Without
        it, all of `ranks` make up one communicator.
        """

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> Invocation:
        """Calls in one slot reuse its addresses. Calls in flight together need different slots."""

    def synchronize(self) -> None: ...

    def release(self) -> None:
        """Free the slots, once no peer can be reading them."""


def group_keywords(operator: Operator) -> dict[str, DeclaredGroup]:
    """Under which names a Python function gets the groups after the first, if they can exist."""
    return {f"group_{each.name.lower()}": each for each in operator.groups[1:] if any(each.sizes)}


def input_shape(call: Call, rank: int, name: str, values: np.ndarray) -> Shape:
    """That of `values`, unless they lack the unwritten rows of a partly filled output."""
    if name in partly_filled_inputs(call, rank):
        return max(values.shape, call.on(rank).tensors[name].shape)
    return values.shape


def inputs_for(
    caller: Caller, call: Call, rank: int, tick: Callable[[], None] = lambda: None
) -> Arrays:
    """But for those that earlier steps of a chain provide."""
    call = call.run_by(caller.kernel)
    inputs = [tensor for tensor in call.on(rank).inputs if not tensor.taken_from]
    return {tensor.name: make_input(call, tensor, rank, tick) for tensor in inputs}
