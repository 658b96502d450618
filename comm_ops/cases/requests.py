"""What a case asks of each rank: its sizes, attributes and optional inputs."""

import dataclasses
import zlib
from typing import Any

import numpy as np

from comm_ops.cases.case import Case
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Attribute, Operator
from comm_ops.declaration.functions import call_by_name, mistake_in
from comm_ops.declaration.resolved import Request
from comm_ops.declaration.shapes import Shape, Sizes
from comm_ops.declaration.values import Values
from comm_ops.errors import UsageError


def params_of(operator: Operator, case: Case) -> dict[str, str]:
    return {name: case.params.get(name, choices[0]) for name, choices in operator.params.items()}


def requests_of(
    operator: Operator, case: Case, shape: Shape, ranks: int, number: int, soc: str | None
) -> list[Request]:
    """By rank. In an uneven case, the ranks swap their parts from one call to the next."""
    turns = [(rank + number) % ranks if case.uneven else 0 for rank in range(ranks)]
    listed = operator.per_rank or ()
    maker = ShapeMaker(operator, [ranks])
    shapes = {turn: maker.shortened(shape, listed, turn) for turn in set(turns)}
    if case.idle:
        shapes[ranks - 1] = maker.emptied(shape, listed)
    by_turn = {
        turn: operator.sizes_of(each, ranks, case.group_sizes) for turn, each in shapes.items()
    }
    sizes = [by_turn[turn] for turn in turns]
    optional = [each.name for each in operator.inputs if each.name in listed]
    attributes = [
        _attributes(operator, case, sizes, rank, turn, soc) for rank, turn in enumerate(turns)
    ]
    return [
        Request(
            sizes=_with_case_sizes(
                operator, sizes[rank], {**attributes[rank], "rank": rank, "soc": soc}
            ),
            dtype=case.dtype,
            attributes=attributes[rank],
            rank=rank,
            dtypes=case.dtypes,
            absent=(*case.absent, *(optional if turn % 2 else ())),
            other_shape=case.other_shape,
            soc=soc,
        )
        for rank, turn in enumerate(turns)
    ]


def _with_case_sizes(operator: Operator, sizes: Sizes, known: dict[str, Any]) -> Sizes:
    values = Values(operator, sizes, known).adding()
    values.add_case_sizes()
    return values.sizes


def _attributes(
    operator: Operator, case: Case, by_rank: list[Sizes], rank: int, turn: int, soc: str | None
) -> dict[str, Any]:
    sizes = by_rank[rank]
    values = {
        each.name: case.attributes.get(each.name, each.default) for each in operator.attributes
    }
    for attribute in operator.attributes:
        if attribute.name in (operator.per_rank or ()) and not attribute.choose:
            choices = (values[attribute.name], *attribute.samples)
            values[attribute.name] = choices[turn % len(choices)]
    for size, source in operator.sizes.items():
        if isinstance(source, str) and size in sizes.values:
            values[source] = sizes[size]
    for attribute in operator.attributes:
        if attribute.choose and attribute.name not in case.attributes:
            # No seed in it, so that a case has the same shapes, and skips or not, with any seed.
            stream = f"{dataclasses.replace(case, invalid=None).id} {attribute.name}"
            rng = np.random.default_rng(zlib.crc32(stream.encode()))
            known: dict[str, Any] = {
                **values,
                **params_of(operator, case),
                "rank": rank,
                "soc": soc,
            }
            known |= {"uneven": case.uneven, "by_rank": by_rank, "rng": rng}
            values[attribute.name] = _chosen(attribute, Values(operator, sizes, known).adding())
    return values


def _chosen(attribute: Attribute, known: Values) -> Any:
    assert attribute.choose
    value = call_by_name(attribute.choose, known)
    try:
        return attribute.checked(np.asarray(value).tolist())
    except (UsageError, ValueError) as error:
        raise mistake_in(attribute.choose, f"returned a bad value: {error}") from None
