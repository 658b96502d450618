"""The cases of L2 that lie just outside a device's limits."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from comm_ops.cases.case import Case
from comm_ops.cases.edges import label_of, size_goals
from comm_ops.cases.search import MOST_ELEMENTS, Goal, Search, turned, word_for
from comm_ops.errors import UsageError

# Nothing is computed, but the tensors are allocated.
MOST_ALLOCATED_ELEMENTS = 8 * MOST_ELEMENTS
OTHER_VALUES: dict[str, tuple[Any, ...]] = {"bool": (True, False), "str": ("no_such_choice",)}


def past_edge_cases(search: Search, valid: Case) -> list[Case]:
    """Each is `valid`, after a call that obeys the operator's rules and breaks one limit."""
    start = dataclasses.replace(valid, level="l1", sequence="single")
    if search.objection(start):
        return []
    cases: list[Case] = []
    for name, past in (*_sizes(search, start), *_multiples(search, start), *_values(search, start)):
        case = dataclasses.replace(start, level="l2", data="exact", invalid=name)
        if past is None:
            text = f"{name}: no call was found that breaks this limit and obeys the other rules"
            cases.append(dataclasses.replace(case, past_shape=case.shape, excuse=text))
            continue
        changed = {n: v for n, v in past.attributes.items() if v != start.attributes.get(n)}
        case = dataclasses.replace(case, past_shape=past.shape, past_attributes=changed)
        most = max(each.elements for each in search.call(past).steps[-1].on(0).tensors.values())
        if most > MOST_ALLOCATED_ELEMENTS:
            case = dataclasses.replace(case, excuse=f"{name} needs a tensor of {most} elements")
        # Two sizes may move together.
        if all(dataclasses.replace(each, invalid=name) != case for each in cases):
            cases.append(case)
    return cases


def _sizes(search: Search, start: Case) -> Iterator[tuple[str, Case | None]]:
    # An empty tensor has a meaning of its own in CANN, so nothing lies below a least of 1.
    goals = [g for g in size_goals(search) if g.step == -1 and (g.is_greatest or g.value > 1)]
    for goal in goals:
        sign = 1 if goal.is_greatest else -1
        edges = (each for each in search.guesses(start, goal) if search.value(each, goal))
        outside = (
            case
            for edge in edges
            for case in _neighbours(search, edge, goal, sign)
            if sign * ((search.value(case, goal) or goal.value) - goal.value) > 0
        )
        yield f"past_{label_of(goal)}", next(outside, None)


def _multiples(search: Search, start: Case) -> Iterator[tuple[str, Case | None]]:
    stated = [
        each for step, limits in search.limits() if step == -1 for each in limits.multiples.items()
    ]
    for size, multiple in {size: multiple for size, multiple in stated if multiple > 1}.items():
        goal = Goal(size, 0)
        near = [
            turned(start, k, search.setting(start, k) + step)
            for k in search.knobs(start, goal)
            for step in (1, search.ranks)
        ]
        # A product may need more than one of its factors to be odd.
        odd = dataclasses.replace(start, shape=tuple(length | 1 for length in start.shape))
        outside = (c for c in (*near, odd) if (search.value(c, goal) or 0) % multiple)
        yield (
            f"past_multiple_{word_for(size)}",
            next((case for case in outside if _is_whole_call(search, start, case)), None),
        )


def _neighbours(search: Search, edge: Case, goal: Goal, sign: int) -> Iterator[Case]:
    """Those that keep the declared multiples come first, so that no other check refuses them."""
    stated = [each.multiples.get(goal.size, 1) for _, each in search.limits()]
    for knob in search.knobs(edge, goal):
        for stride in dict.fromkeys((math.lcm(*stated), math.lcm(search.ranks, *stated), 1)):
            case = turned(edge, knob, search.setting(edge, knob) + sign * stride)
            if _is_whole_call(search, edge, case):
                yield case


def _values(search: Search, start: Case) -> Iterator[tuple[str, Case | None]]:
    attributes = {each.name: each for each in search.operator.attributes}
    stated = [
        each for step, limits in search.limits() if step == -1 for each in limits.attributes.items()
    ]
    for name, allowed in dict(stated).items():
        attribute = attributes[name]
        others: list[Any] = [*attribute.samples, attribute.default]
        if attribute.kind == "int" and allowed:
            greatest = allowed[-1] if isinstance(allowed, range) else max(allowed)
            others += [greatest + 1, greatest + 2]
        others += OTHER_VALUES.get(attribute.kind, ())
        cases = (
            dataclasses.replace(start, attributes={**start.attributes, name: value})
            for value in others
            if value not in allowed
        )
        yield (
            f"past_supported_{name}",
            next((case for case in cases if _is_whole_call(search, start, case)), None),
        )


def _is_whole_call(search: Search, valid: Case, past: Case) -> bool:
    """Whether it obeys the operator's rules, and differs from `valid` only as a Mistake can."""
    try:
        before, after = search.call(valid).steps[-1], search.call(past).steps[-1]
        for rank in after.distinct_ranks:
            old, new = before.on(rank), after.on(rank)
            uneven = any(
                len({new.tensors[n].shape for n in each}) > 1 for each in new.lists.values()
            )
            if uneven or old.tensors.keys() != new.tensors.keys() or old.row != new.row:
                return False
    except UsageError:
        return False
    return True
