"""The cases of L1 that lie at the edges of what a declaration allows."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from comm_ops.cases.case import LEAST_WINDOW, Case
from comm_ops.cases.dtype_choice import in_row, row_of
from comm_ops.cases.listed import unusual
from comm_ops.cases.search import MOST_ELEMENTS, Goal, Search, turned, word_for
from comm_ops.cases.shapes import LONGER_THAN_UB, ShapeMaker
from comm_ops.declaration import Attribute
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.limits import MAX_RANKS

MOST_VALUES = 8
MOST_STARTS = 5
LARGE_CORNER_ELEMENTS = 2**28


def size_goals(search: Search) -> list[Goal]:
    """The tightest least and greatest of each size. A least of 0 is no limit."""
    stated = [
        (step, size, ends) for step, each in search.limits() for size, ends in each.sizes.items()
    ]
    attributes = {each.name: each for each in search.operator.attributes}
    for size in search.operator.shape_rule.symbols:
        source = search.operator.sizes.get(size)
        if isinstance(source, str) and attributes[source].between:
            least, most = _inner_ends(attributes[source])
            stated.append((-1, size, (least or 0, most)))
    goals: dict[tuple[str, bool], Goal] = {}
    for step, size, (least, most) in stated:
        for is_greatest, value in ((False, least if least > 0 else None), (True, most)):
            known, sign = goals.get((size, is_greatest)), 1 if is_greatest else -1
            if value is not None and (known is None or sign * value < sign * known.value):
                goals[size, is_greatest] = Goal(size, value, is_greatest, step)
    return list(goals.values())


def label_of(goal: Goal) -> str:
    return f"{'greatest' if goal.is_greatest else 'least'}_{word_for(goal.size)}"


class Edges:
    def __init__(self, search: Search, plain: Sequence[Case], matrix: Sequence[Case]) -> None:
        """`plain` has a case for each row of dtypes or gate, and `matrix` the rest of L1."""
        self._search, self._whole, self._matrix = search, whole_of(search.operator), matrix
        self._shapes = ShapeMaker(self._whole, [search.ranks])
        self._starts = [found for case in plain if (found := self._valid_forms(case))]
        self._plain = [case for case in plain if not search.objection(case)]
        self._plain = self._plain or [forms[0] for forms in self._starts]

    def of_sizes(self, large: bool) -> list[Case]:
        """With no valid call at this rank count there are none: every other case says why."""
        if not self._starts:
            return []
        goals = size_goals(self._search)
        cases: list[Case] = []
        for turn, goal in enumerate(goals):
            # Two sizes may move together.
            like = (c for c in cases if not c.excuse and c.edge[:5] == label_of(goal)[:5])
            if all(self._search.value(case, goal) != goal.value for case in like):
                cases += self._at(goal, turn)
        greatest = [goal for goal in goals if goal.is_greatest]
        cases += self._corners(greatest, MOST_ELEMENTS // 2)
        cases += self._corners(greatest, LARGE_CORNER_ELEMENTS) if large else []
        cases += self._multiples()
        cases += self._longest(cases)
        cases += self._most_axes()
        once = {dataclasses.replace(c, edge=c.edge if c.excuse else ""): c for c in cases[::-1]}
        cases = [self._weighed(case, large) for case in list(once.values())[::-1]]
        return [*cases, *self._least_window(cases), *self._rank_counts()]

    def of_attributes(self, large: bool) -> list[Case]:
        cases = []
        for turn, (label, name, value) in enumerate(self._attribute_values()):
            for plain in self._plain[turn % max(len(self._plain), 1) :][:1]:
                defaults = {each.name: each.default for each in self._whole.attributes}
                attributes = {**plain.attributes, name: value}
                attributes = unusual(attributes, {name: defaults[name]})
                case = dataclasses.replace(plain, attributes=attributes, edge=label)
                # A value that decides the dtypes is tried by its rows.
                if row_of(self._whole, case):
                    cases.append(self._weighed(case, large))
        return cases

    def of_rows(self, gate: Case) -> list[Case]:
        """For the rows of dtypes that no scenario has."""
        listed = [row_of(self._whole, case) for case in self._matrix]
        rows = [row for row in self._whole.rows if self._whole.scenarios and row not in listed]
        cases = [
            in_row(self._whole, dataclasses.replace(gate, edge="unlisted_row"), r) for r in rows
        ]
        return [self._weighed(case, True) for case in cases]

    def _valid_forms(self, plain: Case) -> list[Case]:
        """The same call at the shapes that a search may start from, the best first."""
        shapes = [self._shapes.small(), self._shapes.least()] if not self._whole.scenarios else []
        shapes += [plain.shape, *(case.shape for case in self._matrix if self._whole.scenarios)]
        forms = (dataclasses.replace(plain, shape=shape) for shape in dict.fromkeys(shapes))
        valid = []
        for form in forms:
            valid += [] if self._search.objection(form) else [form]
            if len(valid) == (1 if self._whole.scenarios else MOST_STARTS):
                break
        return valid

    def _at(self, goal: Goal, turn: int) -> Iterator[Case]:
        """A greatest size is tried in every dtype, since it is the bytes that overflow."""
        turn %= len(self._starts)
        chosen = self._starts[turn:] + self._starts[:turn]
        if self._whole.scenarios:
            chosen = list({forms[0].dtype: forms for forms in chosen[::-1]}.values())[::-1]
        found: Case | None = None
        for forms in chosen if goal.is_greatest else chosen[:1]:
            starts = [dataclasses.replace(each, edge=label_of(goal)) for each in forms]
            if found and self._is_as_near(again := _reshaped(starts[0], found), found, goal):
                yield again
                continue
            found = self._nearest(starts + self._listed_starts(goal, starts[0]), goal)
            yield found
            if found.excuse:
                return

    def _is_as_near(self, case: Case, other: Case, goal: Goal) -> bool:
        search = self._search
        return not search.objection(case) and search.value(case, goal) == search.value(other, goal)

    def _listed_starts(self, goal: Goal, like: Case) -> list[Case]:
        """A scenario may come nearer, or have the attributes without which a size cannot move."""
        search = self._search
        by_value: dict[int, Case] = {}
        for case in self._matrix if self._whole.scenarios else ():
            start = dataclasses.replace(case, edge=like.edge, sequence="single", split="whole")
            if case.dtype == like.dtype and not case.uneven and not search.objection(case):
                by_value.setdefault(search.value(case, goal) or 0, start)
        nearest = sorted(by_value, key=lambda value: abs(goal.value - value))[:2]
        return [by_value[value] for value in nearest if not search.objection(by_value[value])]

    def _nearest(self, starts: list[Case], goal: Goal) -> Case:
        search = self._search
        valid = [each for each in starts if not search.objection(each)]
        found = search.nearest(valid, goal) if valid else starts[0]
        if found not in starts or search.value(found, goal) == goal.value:
            return found
        text = (
            f"on {search.ranks} rank(s), no valid call was found that is nearer to the limit "
            f"{goal.size} = {goal.value} than {search.value(found, goal)}"
        )
        return dataclasses.replace(found, excuse=text)

    def _corners(self, goals: list[Goal], most_work: int) -> Iterator[Case]:
        """Buffers share UB, so as many sizes as is quick take their greatest values together."""
        search = self._search
        for forms in self._starts if len(goals) > 1 else ():
            case, reached = dataclasses.replace(forms[0], edge="greatest_together"), 0
            growth = {g: g.value / (search.value(forms[0], g) or math.ulp(1)) for g in goals}
            for goal in sorted(goals, key=growth.__getitem__):
                hit = self._hit(case, goal, lambda each: search.work(each) <= most_work)
                case, reached = hit or case, reached + bool(hit and hit != case)
            if reached > 1:
                yield case

    def _hit(self, start: Case, goal: Goal, suits: Callable[[Case], bool]) -> Case | None:
        search = self._search
        valid = (each for each in search.guesses(start, goal) if not search.objection(each))
        return next((c for c in valid if search.value(c, goal) == goal.value and suits(c)), None)

    def _multiples(self) -> Iterator[Case]:
        """An odd multiple shows a kernel that needs twice the alignment that is declared."""
        stated = [
            (s, *each) for s, limits in self._search.limits() for each in limits.multiples.items()
        ]
        for turn, (step, size, multiple) in enumerate(dict.fromkeys(stated)):
            forms = self._starts[turn % len(self._starts)]
            starts = [dataclasses.replace(f, edge=f"odd_multiple_{word_for(size)}") for f in forms]
            now = self._search.value(forms[0], Goal(size, 0, step=step)) or 0
            goal = Goal(size, (now // multiple | 1) * multiple, step=step)
            hits = (self._hit(start, goal, lambda _: True) for start in starts)
            text = f"no valid call with {size} = {goal.value} was found"
            yield next(filter(None, hits), dataclasses.replace(starts[0], excuse=text))

    def _longest(self, others: list[Case]) -> Iterator[Case]:
        """In place of the shape that no UB holds, where a rule or a limit makes that one skip."""
        search = self._search
        for axis, dim in enumerate(() if self._whole.scenarios else self._whole.shape_rule.dims):
            goal, long = Goal(dim.text, LONGER_THAN_UB), self._shapes.long(axis)
            for forms in self._starts if dim.symbols else ():
                if long and not search.objection(dataclasses.replace(forms[0], shape=long)):
                    continue
                starts = [
                    dataclasses.replace(f, edge=f"longest_{word_for(dim.text)}") for f in forms
                ]
                valid = [each for each in starts if not search.objection(each)]
                if not valid:
                    continue
                found = search.nearest([min(valid, key=search.work)], goal, MOST_ELEMENTS)
                alike = (c for c in others if row_of(self._whole, c) == row_of(self._whole, found))
                tried = [c for c in alike if not c.excuse and search.work(c) <= MOST_ELEMENTS]
                lengths = [search.value(case, goal) or 0 for case in (*tried, *valid)]
                if (search.value(found, goal) or 0) > max(lengths):
                    yield found

    def _most_axes(self) -> Iterator[Case]:
        rule, start = self._whole.shape_rule, self._starts[0][0]
        tensors = [each.rule for each in self._whole.inputs if each.rule.dims[:1] == rule.dims[:1]]
        extra = [each.max_axes - len(each.dims) for each in (rule, *tensors) if each.folded]
        axes = len(rule.dims) + min(extra, default=0)
        if rule.folded and all(len(case.shape) < axes for case in self._matrix):
            shape = (*(1,) * (axes - len(start.shape)), *start.shape)
            yield turned(dataclasses.replace(start, shape=shape, edge="most_axes"), 0, 2)

    def _least_window(self, cases: list[Case]) -> Iterator[Case]:
        """The window is set in whole megabytes, so the largest need is the closest fit."""
        search = self._search
        if search.device != "sim" or not any(
            e.exact and e.window_bytes for _, e in search.limits()
        ):
            return

        def need(case: Case) -> int:
            calls = (step.on(0) for step in search.call(case).steps)
            return max(call.window_bytes(search.device, search.soc) for call in calls)

        runnable = [c for c in cases if not c.excuse and search.work(c) <= MOST_ELEMENTS // 4]
        largest = max([*runnable, *self._plain], key=need)
        yield dataclasses.replace(largest, edge=LEAST_WINDOW, sequence="in_a_row")

    def _rank_counts(self) -> Iterator[Case]:
        """A job has one rank count, so these can only say what is left to try."""
        stated = [each.ranks for _, each in self._search.limits() if each.ranks is not None]
        counts = [n for n in range(1, MAX_RANKS + 1) if all(n in each for each in stated)]
        ends = {counts[-1]: "greatest", counts[0]: "least"} if stated and counts else {}
        for count, end in ends.items():
            if count != self._search.ranks:
                text = f"the {end} rank count of the limits needs a run with --nproc {count}"
                yield dataclasses.replace(self._plain[0], edge=f"{end}_R", excuse=text)

    def _attribute_values(self) -> Iterator[tuple[str, str, Any]]:
        whole = self._whole
        set_by_shape = {whole.sizes.get(size) for size in whole.shape_rule.symbols}
        free = {each.name: each for each in whole.attributes if each.name not in set_by_shape}
        for name, attribute in free.items():
            ends = _inner_ends(attribute) if not attribute.choose else (None, None)
            for end, value in zip(("least", "greatest"), ends, strict=True):
                if value is not None and attribute.is_list:
                    assert isinstance(attribute.default, tuple)
                    value = (*attribute.default[:-1], value)
                if value is not None:
                    yield f"{end}_{name}", name, value
        stated = [each.attributes for _, each in self._search.limits()]
        for name in dict.fromkeys(name for each in stated for name in each if name in free):
            first, *others = (each[name] for each in stated if name in each)
            ordered = first if isinstance(first, Sequence) else sorted(first)
            values = ordered if len(ordered) <= MOST_VALUES else (ordered[0], ordered[-1])
            tried = [case.attributes.get(name, free[name].default) for case in self._matrix]
            for value in values:
                if value not in tried and all(value in each for each in others):
                    yield f"supported_{name}", name, value

    def _weighed(self, case: Case, large: bool) -> Case:
        if reason := self._search.objection(case):
            return dataclasses.replace(case, excuse=reason)
        if large or (work := self._search.work(case)) <= MOST_ELEMENTS:
            return case
        text = f"the edge {case.edge} is the work of {work} elements, so it needs --large"
        return dataclasses.replace(case, excuse=text)


def _reshaped(case: Case, like: Case) -> Case:
    return dataclasses.replace(case, shape=like.shape)


def _inner_ends(attribute: Attribute) -> tuple[Any, Any]:
    """The least and greatest value strictly `between`, as a kernel's int64 or float32 holds it."""
    if not attribute.between or attribute.item_type not in (int, float):
        return None, None
    low, high = attribute.between
    if attribute.item_type is int:
        least = math.floor(low) + 1 if abs(low) < 2**63 else None
        return least, math.ceil(high) - 1 if abs(high) < 2**63 else None
    first, last = _next_float(low, 1), _next_float(high, -1)
    return (None, None) if first and last and first > last else (first, last)


def _next_float(end: float, direction: int) -> float | None:
    floats = np.finfo(np.float32)
    if abs(end) > float(floats.max):
        return None
    inside = np.nextafter(np.float32(end), np.float32(direction * math.inf))
    # A chip may flush a subnormal to zero, which is outside.
    return direction * float(floats.tiny) if abs(inside) < floats.tiny else float(inside)
