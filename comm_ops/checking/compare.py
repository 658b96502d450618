"""Comparing one call's outputs with the golden, a block at a time."""

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from comm_ops.cases.blocks import Block, blocks_of, element_count
from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.formats import rounded, widened
from comm_ops.cases.golden import optional_function
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.checking.diagnosis import NO_PATTERN, described, diagnose
from comm_ops.checking.evidence import Evidence
from comm_ops.checking.locations import Locations, source_axis
from comm_ops.checking.ordering import in_golden_order
from comm_ops.checking.reference import Reference
from comm_ops.checking.standards import Judge, Standard
from comm_ops.declaration import Operator, Output
from comm_ops.errors import CodeError
from comm_ops.results import Mismatch

Arrays = Mapping[str, np.ndarray]


@dataclass
class Coverage:
    """Which elements of one call the golden defines."""

    judged: set[str] = field(default_factory=set)
    """The outputs that have any, other than NaN."""
    undefined: dict[str, np.ndarray] = field(default_factory=dict)
    """Flat masks, for the shared outputs that have undefined elements. Those beyond one are too."""

    def add(self, reference: Reference, output: Output) -> None:
        name = output.name
        # A golden that is NaN throughout would pass a kernel that computes nothing.
        if name not in self.judged and np.any(
            reference.defined(output) & ~np.isnan(reference.expected[name])
        ):
            self.judged.add(name)
        if output.shared and reference.is_short(output):
            defined = np.broadcast_to(reference.defined(output), reference.expected[name].shape)
            self.undefined[name] = ~defined.ravel()
        elif output.shared and name in reference.undefined:
            blank = np.zeros(reference.resolved.tensors[name].elements, bool)
            mask = self.undefined.setdefault(name, blank)
            mask[reference.block.positions(output)] = reference.undefined[name]


def compare_outputs(
    call: Call,
    rank: int,
    actual: Arrays,
    standard: Standard,
    *,
    baseline: Arrays | None = None,
    other_calls: Sequence[tuple[str, Call]] = (),
    explain: bool = True,
    ignored: Collection[str] = (),
    coverage: Coverage | None = None,
    tick: Callable[[], None] = lambda: None,
) -> list[Mismatch]:
    """One Mismatch for each wrong output in `actual` that is not `ignored`.

    `coverage` is filled in. `tick` is called as the work goes on.
    """
    tallies: dict[str, _Tally] = {}
    resolved = call.on(rank)
    for block in blocks_of(call.operator, resolved.sizes):
        tick()
        if block.cuts:
            _require_separable(call.operator, len(call.members))
        reference = Reference(call, block, rank)
        ordered = in_golden_order(reference, actual)
        for output in resolved.judged:
            name = output.name
            if coverage is not None:
                coverage.add(reference, output)
            if name in actual and name not in ignored and not block.repeats(output):
                if name not in tallies:
                    unfused = in_golden_order(reference, baseline)[name] if baseline else None
                    judge = standard.judge(reference, output)
                    tallies[name] = _Tally(call, rank, judge, ordered[name], unfused, actual)
                tallies[name].add(reference)
    failed = [tally for tally in tallies.values() if tally.judge.objection() is not None]
    return [tally.mismatch(other_calls, explain, tick) for tally in failed]


@dataclass(frozen=True)
class _Worst:
    badness: float
    position: int
    actual: float
    expected: float
    bound: float | None


class _Tally:
    def __init__(
        self,
        call: Call,
        rank: int,
        judge: Judge,
        actual: np.ndarray,
        baseline: np.ndarray | None,
        as_returned: Arrays,
    ) -> None:
        """`actual` is in the golden's order. `as_returned` has every output in its own."""
        self.judge, self._as_returned = judge, as_returned
        self._undefined = 0
        self._call, self._rank, self._output = call, rank, judge.output
        self._actual, self._baseline = actual, baseline
        self._locations = Locations(judge.output, call.on(rank).sizes)
        self._worst: _Worst | None = None
        self._ends: list[tuple[Block, np.ndarray]] = []
        """The first and the last block that is wrong, each with its wrong elements."""

    def add(self, reference: Reference) -> None:
        block, output = reference.block, self._output
        actual = reference.take(output, self._actual)
        baseline = None if self._baseline is None else reference.take(output, self._baseline)
        wrong = self.judge.examine(reference, actual, baseline)
        self._undefined += int(np.count_nonzero(reference.undefined.get(output.name, 0)))
        if not wrong.any():
            return
        self._ends[1:] = [(block, wrong)]
        positions = reference.positions(output)[wrong]
        self._locations.add(positions)
        values, expected = widened(actual[wrong]), reference.expected[output.name][wrong]
        allowed = self.judge.allowed(reference)
        bounds = None if allowed is None else np.asarray(allowed)[wrong]
        with np.errstate(invalid="ignore"):
            excess = np.abs(values - expected) - (0 if bounds is None else bounds)
        at = int(np.argmax(np.where(np.isnan(excess), np.inf, excess)))
        badness = math.inf if math.isnan(excess[at]) else float(excess[at])
        if self._worst is None or badness > self._worst.badness:
            nearest = widened(rounded(expected[at : at + 1], self.judge.dtype))[0]
            shown = float(expected[at] if math.isfinite(nearest) else nearest)
            bound = None if bounds is None else float(bounds[at])
            self._worst = _Worst(badness, int(positions[at]), float(values[at]), shown, bound)

    def mismatch(
        self, other_calls: Sequence[tuple[str, Call]], explain: bool, tick: Callable[[], None]
    ) -> Mismatch:
        worst, members = self._worst, self._call.members
        assert worst is not None
        evidence = (self._evidence(*end, other_calls, tick) for end in self._ends if explain)
        specs = self._call.on(self._rank).tensors
        whole = not self._undefined and self._actual.size == specs[self._output.name].elements
        patterns = diagnose(evidence, self._locations.tail(members) if whole else None)
        if explain and optional_function(self._call.operator, "describe_fault"):
            block, wrong = self._ends[0]
            reference = Reference(self._call, block, self._rank)
            own = described(reference, self._output, dict(self._as_returned), wrong)
            patterns = [own, *patterns] if own else patterns
        diagnosis = "; ".join(pattern.text for pattern in patterns) or NO_PATTERN
        objection = self.judge.objection()
        return Mismatch(
            output=self._output.name,
            call=self._call.number,
            count=self.judge.flagged,
            total=self._actual.size - self._undefined,
            index=[int(each) for each in np.unravel_index(worst.position, self._actual.shape)],
            actual=worst.actual,
            expected=worst.expected,
            bound=worst.bound,
            patterns=[pattern.key for pattern in patterns],
            diagnosis=f"{diagnosis} ({objection})" if objection else diagnosis,
            error_map=self._locations.error_map(members),
        )

    def _evidence(
        self,
        block: Block,
        wrong: np.ndarray,
        other_calls: Sequence[tuple[str, Call]],
        tick: Callable[[], None],
    ) -> Evidence:
        output = self._output
        sharded = source_axis(output) is not None
        reference = Reference(self._call, block, self._rank)
        sources = self._locations.sources(reference.positions(output)) if sharded else None
        actual = reference.take(output, self._actual)
        return Evidence(reference, output, actual, wrong, sources, other_calls, tick)


@functools.cache
def _require_separable(operator: Operator, ranks: int) -> None:
    """A wrong `separable` would fail a correct kernel, so try it once on a small call."""
    shape = ShapeMaker(operator, [ranks]).small()
    case = Case(op=operator.name, level="l0", shape=shape, dtype=operator.dtypes[0])
    call = calls_of(operator, case, tuple(range(ranks)))[0]
    whole = Reference(call, Block(call.sizes, {}), ranks - 1).expected
    budget = max(1, element_count(operator, call.sizes) // 6)
    for block in blocks_of(operator, call.sizes, budget):
        part = Reference(call, block, ranks - 1).expected
        for output in call.on(0).judged:
            expected = block.take(output, whole[output.name])
            if not np.allclose(part[output.name], expected, rtol=1e-9, atol=1e-9, equal_nan=True):
                raise CodeError(
                    f"{operator.written_at}: separable={operator.separable} is wrong: "
                    f"the golden gives another {output.name} when it is computed in parts"
                )
