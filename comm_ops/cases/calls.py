"""The calls that a case makes on one communicator."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from comm_ops.cases.case import VARIED, Case
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Input, Operator
from comm_ops.declaration.resolved import Request, ResolvedCall, resolve
from comm_ops.declaration.shapes import Shape, Sizes

# Exact data shows a wrong term; positive data, where nothing cancels, shows poor rounding.
VARIED_KINDS = ("uniform", "exact", "positive")
CALL_COUNTS = {"single": 1, "in_a_row": 3, "resized": 3, "back_to_back": 6, "overwritten": 4}


@dataclass(frozen=True, eq=False)
class Call:
    operator: Operator
    case: Case
    members: tuple[int, ...]
    """The job's ranks that make up the communicator."""
    number: int
    shape: Shape
    data: str
    late_rank: int | None = None
    """The member that arrives late, by its rank in the communicator."""
    viewed: str | None = None
    """The input that has the case's layout. The others are contiguous."""
    device: str | None = None
    """Whose kernel runs it. None for a function written in Python."""
    soc: str | None = None

    def run_by(self, device: str | None) -> "Call":
        return self if device == self.device else dataclasses.replace(self, device=device)

    def on(self, rank: int) -> ResolvedCall:
        """The call as the member of this rank makes it."""
        return self._resolved

    @functools.cached_property
    def _resolved(self) -> ResolvedCall:
        defaults = {each.name: each.default for each in self.operator.attributes}
        request = Request(
            sizes=self.sizes,
            dtype=self.case.dtype,
            attributes={**defaults, **self.case.attributes},
            absent=self.case.absent,
            layouts={self.viewed: self.case.layout} if self.viewed else {},
            device=self.device,
            soc=self.soc,
        )
        return resolve(self.operator, request)

    @functools.cached_property
    def sizes(self) -> Sizes:
        return self.operator.sizes_of(self.shape, len(self.members))

    @property
    def inputs(self) -> tuple[Input, ...]:
        """Those that are given."""
        return self._resolved.inputs

    @property
    def attributes(self) -> dict[str, Any]:
        return self._resolved.attributes


def calls_of(
    operator: Operator,
    case: Case,
    members: tuple[int, ...],
    device: str | None = None,
    soc: str | None = None,
) -> list[Call]:
    ranks = len(members)
    # The first call sets buffers up and so lines the ranks up; nobody is late for it.
    count = ranks + 1 if case.sequence == "delayed" else CALL_COUNTS[case.sequence]
    # One view a call, or refusing the first input would hide how the others are treated.
    views = _viewed_inputs(operator, case, ranks)
    shapes = [case.shape] * max(count, len(views))
    if case.sequence == "resized":
        shapes[1] = ShapeMaker(operator, [ranks]).small()
    staggered = case.sequence in ("delayed", "overwritten") and ranks > 1
    return [
        Call(
            operator,
            case,
            members,
            number,
            shape,
            data=VARIED_KINDS[number % len(VARIED_KINDS)] if case.data == VARIED else case.data,
            late_rank=(number - 1) % ranks if staggered and number else None,
            viewed=views[number % len(views)] if views else None,
            device=device,
            soc=soc,
        )
        for number, shape in enumerate(shapes)
    ]


def _viewed_inputs(operator: Operator, case: Case, ranks: int) -> list[str]:
    sizes = operator.sizes_of(case.shape, ranks)
    least_axes = 2 if "transposed" in case.layout else 1
    return [
        tensor.name
        for tensor in operator.inputs
        if case.layout != "contiguous"
        and tensor.name not in case.absent
        and len(tensor.rule.shape(sizes)) >= least_axes
        and (tensor.transposable or case.layout != "declared_transposed")
    ]
