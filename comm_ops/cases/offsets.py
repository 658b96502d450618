"""The cases of `--large` in which a tensor's offsets do not fit in 32 bits."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from comm_ops.cases.case import PAST_OFFSET, Case
from comm_ops.cases.search import Goal, Search
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.resolved import TensorSpec

POWERS = (31, 32)
# The last core's share must start past the power, not only end there.
MARGIN = 1 + 1 / 16


def offset_cases(search: Search, plain: Sequence[Case]) -> list[Case]:
    """For each power and unit, calls that between them take every tensor past it."""
    valid = [case for case in plain if not search.objection(case)]
    if not valid:
        return [dataclasses.replace(case, edge=f"{PAST_OFFSET}31_bytes") for case in plain[:1]]
    by_width = sorted(
        valid, key=lambda case: sum(s.nbytes for s in _tensors(search, case).values())
    )
    cases: list[Case] = []
    for power in POWERS:
        # The dtype is the one that gets there with the least work and memory.
        for unit, start in (("bytes", by_width[-1]), ("elements", by_width[0])):
            cases += _past(search, start, power, unit, cases)
    return cases


def _past(
    search: Search, start: Case, power: int, unit: str, earlier: list[Case]
) -> Iterator[Case]:
    def size(case: Case, name: str) -> int:
        spec = _tensors(search, case).get(name)
        return 0 if spec is None else spec.nbytes if unit == "bytes" else spec.elements

    made, stuck = [case for case in earlier if not case.excuse], []
    start = dataclasses.replace(
        start,
        edge=f"{PAST_OFFSET}{power}_{unit}",
        data="uniform" if start.data == "varied" else start.data,
    )
    wanted = math.ceil(2**power * MARGIN)
    for name in sorted(_tensors(search, start), key=lambda name: -size(start, name)):
        if any(size(case, name) >= wanted for case in made) or not _is_grown(search, start, name):
            continue
        case = _grown(search, start, name, wanted / max(size(start, name), 1))
        if size(case, name) > 2**power and all(case.id != each.id for each in made):
            made.append(case)
            yield case
        elif size(case, name) <= 2**power:
            stuck.append(name)
    if stuck:
        text = (
            f"on {search.ranks} rank(s), no valid call was found that takes {' or '.join(stuck)} "
            f"past 2^{power} {unit}"
        )
        yield dataclasses.replace(start, excuse=text)


def _is_grown(search: Search, case: Case, name: str) -> bool:
    """A vector beside a matrix, such as a bias, passes the power only after the matrix has."""
    tensors = _tensors(search, case)
    return len(tensors[name].shape) > 1 or all(len(each.shape) < 2 for each in tensors.values())


def _grown(search: Search, start: Case, name: str, factor: float) -> Case:
    """With this tensor larger by the factor, or as near as the limits allow. Rows grow first."""
    whole = whole_of(search.operator)
    wanted = _tensors(search, start)[name].elements * factor
    step = next(p for p, s in enumerate(search.call(start).steps) if name in s.on(0).tensors)
    resolved = search.call(start).steps[step].on(0)
    dims = next(t for t in (*resolved.inputs, *resolved.outputs) if t.name == name).rule.dims
    goals = [Goal(dim.text, 0, step=step) for dim in dims if dim.symbols]
    case = start
    if not whole.scenarios:
        own = {knob for goal in goals for knob in search.knobs(start, goal)}
        small = ShapeMaker(whole, [search.ranks]).small()
        if len(small) == len(start.shape):
            shape = tuple(n if axis in own else small[axis] for axis, n in enumerate(start.shape))
            case = dataclasses.replace(start, shape=shape)
            case = start if search.objection(case) else case
    for goal in goals:
        missing = wanted / max(_tensors(search, case)[name].elements, 1)
        if missing > 1:
            now = search.value(case, goal) or 1
            # A whole factor keeps every length a multiple of what it was.
            case = search.nearest([case], dataclasses.replace(goal, value=now * math.ceil(missing)))
    return case


def _tensors(search: Search, case: Case) -> dict[str, TensorSpec]:
    steps = search.call(case).steps[::-1]
    return {name: spec for step in steps for name, spec in step.on(0).tensors.items()}
