"""Changing a case until one of its sizes has a wanted value, within the operator's rules.

Rules may be Python functions and sizes may be derived, so it goes by trial.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.skipping import runs_kernel, skip_reason
from comm_ops.declaration import Limits, Operator
from comm_ops.declaration.chains import steps_of, whole_of
from comm_ops.declaration.shapes import parse_dim
from comm_ops.declaration.values import needs_of
from comm_ops.errors import UsageError

# An edge may be some times more work than L1's largest derived shape, since there are few.
MOST_ELEMENTS = 2**23
PRODUCTS_PER_ELEMENT = 2**6

Knob = int | str
"""An axis of the case's shape, or an int attribute."""


@dataclass(frozen=True)
class Goal:
    """The value wanted of a size such as `K` or `R*L`."""

    size: str
    value: int
    is_greatest: bool = True
    """Whether the ranks' greatest value counts, or their least."""
    step: int = -1
    """The step of the chain whose size it is."""


@dataclass(frozen=True)
class Search:
    operator: Operator
    impl: str
    device: str
    soc: str | None
    ranks: int

    def limits(self) -> Iterator[tuple[int, Limits]]:
        """Those that bind this run, each with its step of the chain, counted from the end."""
        steps = steps_of(self.operator)
        for place, step in reversed(list(enumerate(steps, -len(steps)))):
            if runs_kernel(step, self.operator, self.impl, self.device):
                yield from ((place, each) for each in step.limits_on(self.device, self.soc))

    def objection(self, case: Case) -> str | None:
        try:
            return skip_reason(self.operator, case, self.impl, self.device, self.soc, self.ranks)
        except UsageError as error:
            # The functions in op.py need not cope with values that its own cases never have.
            return str(error)

    def call(self, case: Case) -> Call:
        members = max(case.groups(self.ranks), key=len)
        return calls_of(self.operator, case, members, self.device, self.soc)[0]

    def value(self, case: Case, goal: Goal) -> int | None:
        """None if the case breaks the operator's own rules."""
        try:
            step, dim = self.call(case).steps[goal.step], parse_dim(goal.size)
            values = [dim.evaluate(step.on(rank).sizes) for rank in step.distinct_ranks]
        except UsageError:
            return None
        return max(values) if goal.is_greatest else min(values)

    def work(self, case: Case) -> int:
        """The elements of its largest tensor, or as many as take the time of its products."""
        counts = [0]
        for step in self.call(case).steps:
            for call in map(step.on, step.distinct_ranks):
                counts += [spec.elements for spec in call.tensors.values()]
                for output in call.outputs:
                    terms = parse_dim(output.terms).evaluate(call.sizes)
                    terms *= self.ranks if output.reduced else 1
                    elements = call.tensors[output.name].elements
                    counts.append(elements * terms // PRODUCTS_PER_ELEMENT)
        return max(counts)

    def nearest(self, starts: Sequence[Case], goal: Goal, most_work: float = math.inf) -> Case:
        """The valid case that comes nearest to the goal. The `starts` must be valid."""

        def distance(case: Case) -> float:
            if self.objection(case) or self.work(case) > most_work:
                return math.inf
            value = self.value(case, goal)
            return math.inf if value is None else abs(goal.value - value)

        hits = []
        for start in starts:
            hit = next((each for each in self.guesses(start, goal) if distance(each) == 0), None)
            if hit and self.work(hit) <= MOST_ELEMENTS:
                return hit
            hits += [hit] if hit else []
        if hits:
            return min(hits, key=self.work)
        best = min(starts, key=distance)
        for knob in self.knobs(best, goal):
            best = self._climbed(best, knob, goal, distance)
        return best

    def guesses(self, start: Case, goal: Goal) -> Iterator[Case]:
        """Most sizes grow in proportion to one knob, and a few need another axis to keep up."""
        yield start
        now, knobs = self.value(start, goal), self.knobs(start, goal)
        scaled = [
            turned(
                start, knob, self.setting(start, knob) * goal.value // now if now else goal.value
            )
            for knob in knobs
        ]
        yield from scaled
        if now and goal.value > now:
            for case in scaled[:1]:
                for axis in (each for each in self._free_axes(case) if each not in knobs):
                    yield turned(case, axis, case.shape[axis] * -(-goal.value // now))

    def knobs(self, case: Case, goal: Goal) -> list[Knob]:
        """What the size depends on."""
        step = steps_of(self.operator)[goal.step]
        names = set(parse_dim(goal.size).symbols)
        for _ in step.sizes:
            derived = names & step.sizes.keys() - set(step.base_sizes)
            names |= {each for size in derived for each in needs_of(step, size)}
        axes = [axis for axis in self._free_axes(case) if names & self._symbols(case, axis)]
        set_by_shape = {step.sizes.get(size) for size in step.shape_rule.symbols}
        attributes = [
            each.name
            for each in step.attributes
            if each.name in names - set_by_shape and each.kind == "int" and not each.choose
        ]
        return [*axes, *attributes]

    def setting(self, case: Case, knob: Knob) -> int:
        if isinstance(knob, int):
            return case.shape[knob]
        default = next(a.default for a in whole_of(self.operator).attributes if a.name == knob)
        value = case.attributes.get(knob, default)
        assert isinstance(value, int)
        return value

    def _climbed(
        self, case: Case, knob: Knob, goal: Goal, distance: Callable[[Case], float]
    ) -> Case:
        """Long strides come first, so that the knob stays a multiple of what the rules ask."""
        first, now = self.setting(case, knob), self.value(case, goal) or 0
        sign, best = 1 if goal.value > now else -1, distance(case)
        reach = 4 * max(first, 1) * goal.value // max(now, 1) if sign > 0 else first
        units = {1, self.ranks, max(first, 1)}
        strides = {unit << shift for unit in units for shift in range(reach.bit_length())}
        for stride in sorted((each for each in strides if each <= reach), reverse=True):
            setting = self.setting(case, knob) + sign * stride
            if best and setting > 0 and (found := distance(turned(case, knob, setting))) < best:
                moved = turned(case, knob, setting)
                if sign * (goal.value - (self.value(moved, goal) or 0)) >= 0:
                    case, best = moved, found
        return case

    def _free_axes(self, case: Case) -> list[int]:
        return [axis for axis in range(len(case.shape)) if self._symbols(case, axis)]

    def _symbols(self, case: Case, axis: int) -> set[str]:
        dims = self.operator.shape_rule.dims
        return set(dims[max(0, axis + len(dims) - len(case.shape))].symbols)


def turned(case: Case, knob: Knob, setting: int) -> Case:
    if isinstance(knob, str):
        return dataclasses.replace(case, attributes={**case.attributes, knob: setting})
    shape = (*case.shape[:knob], max(setting, 0), *case.shape[knob + 1 :])
    return dataclasses.replace(case, shape=shape)


def word_for(size: str) -> str:
    """A size as part of an id."""
    return size.replace("*", "_times_").replace("/", "_over_")
