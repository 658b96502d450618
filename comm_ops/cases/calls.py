"""The calls that a case makes on one set of ranks."""

import dataclasses
import functools
from dataclasses import dataclass

from comm_ops.cases.case import VARIED, Case
from comm_ops.cases.requests import requests_of
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Input, Operator
from comm_ops.declaration.chains import steps_of, whole_of
from comm_ops.declaration.groups import group_parts
from comm_ops.declaration.resolved import Request, ResolvedCall, resolve
from comm_ops.declaration.shapes import Shape, Sizes

# Exact data shows a wrong term; positive data, where nothing cancels, shows poor rounding.
VARIED_KINDS = ("uniform", "exact", "positive")
CALL_COUNTS = {"single": 1, "in_a_row": 3, "resized": 3, "back_to_back": 6, "overwritten": 4}
# The harness repeats these for as long as the window's counters need.
CALL_COUNTS["wrapping"] = len(VARIED_KINDS)
# Kernels alternate between two halves of a window, so a flag left behind shows in the third call.
LEAST_CHAIN_CALLS = 3
REMEMBERED_CASES = 128


@dataclass(frozen=True, eq=False)
class Call:
    operator: Operator
    """For a chain, the whole of it as one operator."""
    case: Case
    members: tuple[int, ...]
    """The job's ranks that take part. Elsewhere, a rank is a place in this tuple."""
    number: int
    shape: Shape
    data: str
    late_rank: int | None = None
    """The member that arrives late."""
    viewed: str | None = None
    """The input that has the case's layout. The others are contiguous."""
    device: str | None = None
    """Whose kernel runs it. None for a function written in Python."""
    soc: str | None = None
    chain: "Call | None" = None
    """The call of the whole chain, if this is a part of it. That one decides all data."""

    def on(self, rank: int) -> ResolvedCall:
        """The call as this rank makes it. ShapeError says which rule the case breaks."""
        rank = rank if self.differs_by_rank else 0
        shared, key = self.root._shared, (self.operator, rank, self.viewed, self.device)
        if key not in shared.resolved:
            request = dataclasses.replace(
                shared.requests[rank],
                layouts={self.viewed: self.case.layout} if self.viewed else {},
                device=self.device,
                soc=self.soc if self.device else None,
            )
            # Its steps' rules come first: without them, its sizes may not be defined.
            for step in self.steps if self.operator.parts else ():
                step.on(rank)
            shared.resolved[key] = resolve(self.operator, request)
        return shared.resolved[key]

    def run_by(self, device: str | None) -> "Call":
        return self if device == self.device else dataclasses.replace(self, device=device)

    @property
    def root(self) -> "Call":
        return self.chain or self

    @property
    def differs_by_rank(self) -> bool:
        return not self.operator.is_basic

    @property
    def distinct_ranks(self) -> range:
        """Enough ranks to see every form of the call."""
        return range(len(self.members) if self.differs_by_rank else 1)

    @property
    def requests(self) -> list[Request]:
        return self._shared.requests

    @functools.cached_property
    def _shared(self) -> "_Resolutions":
        ranks = len(self.members)
        case = dataclasses.replace(self.case, seed=0, schedule=0, made="", note="", excuse="")
        turn = self.number % ranks if case.uneven else 0
        return _resolutions(self.operator, case, self.shape, ranks, turn, self.soc)

    @property
    def sizes(self) -> Sizes:
        """Those of rank 0."""
        return self.on(0).sizes

    @functools.cached_property
    def inputs(self) -> tuple[Input, ...]:
        """Those that any rank gives."""
        every = (each for rank in self.distinct_ranks for each in self.on(rank).inputs)
        return tuple({each.name: each for each in every}.values())

    @property
    def attributes(self) -> dict[str, object]:
        """Those of rank 0."""
        return self.on(0).attributes

    @functools.cached_property
    def steps(self) -> tuple["Call", ...]:
        """The calls that are really made, in order."""
        return tuple(map(self._part, self.operator.parts)) or (self,)

    def judged_as(self, step: "Call") -> "Call":
        """The call whose golden gives this step's outputs: the chain as far as that step."""
        if step.operator is self.steps[-1].operator:
            return self.run_by(step.device)
        return self._part(whole_of(step.operator)).run_by(step.device)

    def group_parts(self) -> dict[str, list[tuple[int, ...]]]:
        """By declared group, the ranks of each of its communicators. An empty group has none."""
        sizes = {
            group.name: self.root.requests[0].sizes[group.name] for group in self.operator.groups
        }
        return {name: group_parts(sizes, name) for name in sizes}

    def _part(self, operator: Operator) -> "Call":
        own = any(tensor.name == self.viewed for tensor in operator.inputs)
        return dataclasses.replace(
            self, operator=operator, chain=self.root, viewed=self.viewed if own else None
        )


@dataclass(frozen=True)
class _Resolutions:
    """Resolving is slow, so all the calls that differ only in their data share the results."""

    requests: list[Request]
    resolved: dict[tuple[Operator, int, str | None, str | None], ResolvedCall]
    """By step, rank, viewed input and device."""


@functools.lru_cache(maxsize=REMEMBERED_CASES)
def _resolutions(
    operator: Operator, case: Case, shape: Shape, ranks: int, turn: int, soc: str | None
) -> _Resolutions:
    return _Resolutions(requests_of(operator, case, shape, ranks, turn, soc), {})


def calls_of(
    operator: Operator,
    case: Case,
    members: tuple[int, ...],
    device: str | None = None,
    soc: str | None = None,
) -> list[Call]:
    ranks, whole = len(members), whole_of(operator)
    # The first call sets buffers up and so lines the ranks up; nobody is late for it.
    count = ranks + 1 if case.sequence == "delayed" else CALL_COUNTS[case.sequence]
    if len(steps_of(operator)) > 1 and not case.invalid:
        count = max(count, LEAST_CHAIN_CALLS)
    first = Call(whole, case, members, 0, case.shape, case.data, device=device, soc=soc)
    # One view a call, or refusing the first input would hide how the others are treated.
    views = _viewed_inputs(first) if case.layout != "contiguous" else []
    shapes = [case.shape] * max(count, len(views))
    if case.sequence == "resized":
        shapes[1] = ShapeMaker(whole, [ranks]).resized(case.shape)
    staggered = case.sequence in ("delayed", "overwritten") and ranks > 1
    return [
        dataclasses.replace(
            first,
            number=number,
            shape=shape,
            data=VARIED_KINDS[number % len(VARIED_KINDS)] if case.data == VARIED else case.data,
            late_rank=(number - 1) % ranks if staggered and number else None,
            viewed=views[number % len(views)] if views else None,
        )
        for number, shape in enumerate(shapes)
    ]


def _viewed_inputs(call: Call) -> list[str]:
    layout, specs = call.case.layout, call.on(0).tensors
    least_axes = 2 if "transposed" in layout else 1
    steps = call.operator.parts or (call.operator,)
    in_place = {output.overwrites for step in steps for output in step.outputs}
    return [
        tensor.name
        for tensor in call.operator.inputs
        if (spec := specs.get(tensor.name) or specs.get(f"{tensor.name}[0]"))
        and len(spec.shape) >= least_axes
        and (tensor.transposable or layout != "declared_transposed")
        # Half a byte has no stride, and an output is never a view.
        and spec.dtype != "int4"
        and tensor.name not in in_place
    ]
