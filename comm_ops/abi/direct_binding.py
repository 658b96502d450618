"""Matches the parameters of a directly launched operator with its declaration, by name."""

import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from comm_ops.abi.binding import group_place, names_of, plain
from comm_ops.declaration import Operator, Scalar
from comm_ops.declaration.direct import Formula, sizes_of_a_call
from comm_ops.declaration.parameters import (
    GROUP,
    RANK_ID,
    RANK_SIZE,
    FromCommunicator,
    Parameter,
    Tensor,
)

_TENSOR_PREFIXES = ("gm",)
_TENSOR_SUFFIXES = ("optional", "out", "ref", "gm", "ptr", "addr", "device", "dev")


class Provided(enum.Enum):
    """What the harness has for a host function, under these names."""

    STREAM = ("stream", "aclstream")
    DTYPE = ("dtype", "datatype")
    WORKSPACE = ("workspace",)
    WORKSPACE_BYTES = ("workspacesize", "workspacebytes")
    SYMMETRIC = ("symmetric",)


@dataclass(frozen=True)
class Computed:
    formula: Formula


Origin = Parameter | Provided | Computed


@dataclass(frozen=True)
class Wanted:
    """A parameter of the function."""

    name: str
    is_memory: bool
    """A pointer, or a tensor."""
    by_type: Origin | None = None
    """What fills it if its name says nothing."""


def origins_of(
    operator: Operator, wanted: Sequence[Wanted], provided: Sequence[Provided] = ()
) -> list[Origin | None]:
    """What fills each parameter, or None. The earlier kind of match wins."""
    found: list[Origin | None] = [None] * len(wanted)
    for fitting in _matchers(operator, provided):
        for index, each in enumerate(wanted):
            if found[index] is None:
                free = [o for o in fitting(each) if isinstance(o, Computed) or o not in found]
                found[index] = free[0] if len(free) == 1 else None
    return found


def unpassed(operator: Operator, origins: Sequence[Origin | None]) -> list[Parameter]:
    """Those that the function must take and does not. An attribute may serve only op.py."""
    return [t for t in operator.parameters if isinstance(t, Tensor) and t not in origins]


def first_group(operator: Operator) -> Scalar:
    return next((s for s in operator.scalars if s.value is FromCommunicator.NAME), GROUP)


def place_of_group(operator: Operator, scalar: Scalar) -> int:
    return group_place(scalar, [group.name for group in operator.groups])


def _matchers(
    operator: Operator, provided: Sequence[Provided]
) -> Iterator[Callable[[Wanted], list[Origin]]]:
    assert operator.direct
    given, sizes = operator.direct.arguments, sizes_of_a_call(operator)
    others = [Scalar(name, value) for name, value in operator.other_scalars.items()]
    declared = [*operator.parameters, *others]
    # These need no entry in `scalars`, since only the function's own list says that it takes them.
    implied = [GROUP, RANK_SIZE, RANK_ID] if operator.communicates else []
    sole = operator.outputs[0] if len(operator.outputs) == 1 else None

    def named(each: Wanted, parameters: Sequence[Parameter], names: set[str]) -> list[Origin]:
        return [
            parameter
            for parameter in parameters
            if names & (names_of(parameter) | ({"out"} if parameter is sole else set()))
            and (each.is_memory or not isinstance(parameter, Tensor))
        ]

    def with_affixes(each: Wanted) -> list[Origin]:
        names = _without_affixes(plain(each.name)) if each.is_memory else set()
        tensors = [parameter for parameter in declared if isinstance(parameter, Tensor)]
        return named(each, tensors, names) or [p for p in provided if names & {*p.value}]

    yield lambda each: [Computed(f) for name, f in given.items() if plain(name) == plain(each.name)]
    yield lambda each: named(each, declared, {plain(each.name)})
    yield lambda each: named(each, implied, {plain(each.name)})
    yield lambda each: [p for p in provided if plain(each.name) in p.value]
    yield lambda each: [Computed(size) for size in sizes if size == each.name]
    yield lambda each: [
        Computed(size) for size in sizes if plain(size) == plain(each.name) and not each.is_memory
    ]
    yield with_affixes
    yield lambda each: [each.by_type] if each.by_type else []


def _without_affixes(name: str) -> set[str]:
    """As in `xGm`, `gmX`, `x_ptr` and `yOut`."""
    names = {name.removeprefix(prefix) for prefix in _TENSOR_PREFIXES}
    return names | {name.removesuffix(suffix) for suffix in _TENSOR_SUFFIXES}
