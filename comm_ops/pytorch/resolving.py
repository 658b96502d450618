"""Works out which call of the declaration some torch tensors are, and checks them against it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from comm_ops.declaration import Operator
from comm_ops.declaration.functions import call_by_name, parameter_names
from comm_ops.declaration.pytorch_fields import has_leading_axes
from comm_ops.declaration.resolved import Request, ResolvedCall, resolve
from comm_ops.declaration.rows import Row, fitting_rows
from comm_ops.declaration.shapes import RANKS, Shape, Sizes, parse_dim
from comm_ops.declaration.values import INDEX, Values, sizes_following, solve
from comm_ops.errors import CodeError, ShapeError
from comm_ops.pytorch.leading_axes import InnerAxes

Given = Mapping[str, Sequence[torch.Tensor]]
"""By declared name, the tensors of a list, or the one tensor. Absent ones are left out."""


@dataclass(frozen=True)
class Place:
    """Where this rank stands among those of a call."""

    ranks: int = 1
    rank: int = 0
    groups: Mapping[str, int] = field(default_factory=dict)
    """The rank count of each declared group."""


class DTypeError(TypeError, ValueError):
    """A tensor of the wrong dtype. Callers may catch it as either."""


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def resolve_given(
    operator: Operator,
    given: Given,
    attributes: Mapping[str, Any],
    place: Place,
    kernel: str,
    soc: str | None,
) -> tuple[ResolvedCall, dict[str, Shape]]:
    """The call as its kernel sees it, and the shapes of its outputs with their leading axes.

    `given` may have outputs too, which choose among rows that the inputs leave open.
    """
    rows = _candidate_rows(operator, given, attributes)
    inputs = [each for each in operator.inputs if each.name in given]
    axes = {each.name: given[each.name][0].dim() for each in inputs if given[each.name]}
    context = {each.name: axes.get(each.name) for each in operator.inputs}
    context |= {**attributes, "rank": place.rank, "soc": soc}  # type: ignore[dict-item]
    shapes = {name: tuple(given[name][0].shape) for name in axes}
    inner, unfolded = InnerAxes(operator, shapes), {}
    if inner.lengths:
        bare = inner.removed_from(shapes)
        context |= {name: len(shape) for name, shape in bare.items()}
        try:
            sizes = _sizes(operator, given, bare, context, place)
            outputs = (each for each in operator.outputs if has_leading_axes(operator, each))
            unfolded = {each.name: inner.added_to(each, each.shape_at(sizes)) for each in outputs}
        except ShapeError as error:
            raise ShapeError(f"{error}{inner.note()}") from None
        sizes.values[str(operator.leading_axes)] *= math.prod(inner.lengths)
    else:
        sizes = _sizes(operator, given, shapes, context, place)
    other_shape = [
        name
        for each in inputs
        for name, form in each.other_shapes.items()
        if each.name in axes and form is each.for_shape(tuple(given[each.name][0].shape))
    ]
    calls = [
        resolve(
            operator,
            Request(
                sizes=sizes,
                dtype=row.dtype,
                dtypes=row.tensors,
                attributes=attributes,
                rank=place.rank,
                absent=[each.name for each in operator.inputs if each.name not in given],
                other_shape=other_shape,
                device=kernel,
                soc=soc,
            ),
        )
        for row in rows
    ]
    _check_lists(calls[0], given)
    # The inputs decide. Among the rows that they fit, the outputs do.
    call = min(calls, key=lambda each: list(_wrong_dtypes(each, given).values()))
    for declared in call.inputs:
        if _wrong_dtypes(call, given)[declared.name]:
            wanted, tensor = (
                call.tensors[declared.name].dtype,
                _elements(call, given)[declared.name],
            )
            leading = operator.leading
            if operator.dtype_from and not declared.dtype:
                wanted = " or ".join(_dtypes_left(calls, given, declared.name))
            like = wanted == call.dtype and not declared.dtype and leading in given
            like = like and not operator.dtype_from
            raise DTypeError(
                f"{declared.name} has dtype {dtype_name(tensor)}, but must have {wanted}"
                + (f" like {leading}" if like and leading != declared.name else "")
            )
    return call, {each.name: call.tensors[each.name].shape for each in call.outputs} | unfolded


def _dtypes_left(calls: Sequence[ResolvedCall], given: Given, name: str) -> list[str]:
    """Those that a tensor may have, in the rows that the tensors before it fit."""
    first_wrong = (
        next((each for each, wrong in _wrong_dtypes(call, given).items() if wrong), None)
        for call in calls
    )
    fitting = (call for call, wrong in zip(calls, first_wrong, strict=True) if wrong == name)
    return list(dict.fromkeys(call.tensors[name].dtype for call in fitting))


def _candidate_rows(operator: Operator, given: Given, attributes: Mapping[str, Any]) -> list[Row]:
    name, dtypes = operator.leading, operator.dtypes
    if any(each.name == name for each in operator.inputs) and (tensors := given.get(name or "")):
        dtype = dtype_name(tensors[0])
        if dtype not in dtypes:
            raise DTypeError(f"{name} has dtype {dtype}, but must have {' or '.join(dtypes)}")
        dtypes = (dtype,)
    rows = [row for dtype in dtypes for row in fitting_rows(operator.rows, dtype, attributes)]
    # With no row for these attributes, the resolver says what is wrong with them.
    return rows or [Row(dtypes[0], {}, {})]


def _sizes(
    operator: Operator,
    given: Given,
    shapes: Mapping[str, Shape],
    context: Mapping[str, Any],
    place: Place,
) -> Sizes:
    """A list reveals sizes by its length and its first tensor."""
    values = Values(operator, Sizes({RANKS: place.ranks, **place.groups}), {**context, INDEX: 0})
    inputs = [each for each in operator.inputs if each.name in given]
    for each in (each for each in inputs if each.count is not None):
        count = parse_dim(str(each.count))
        if not {*count.symbols} & {*operator.sizes} and len(count.symbols) == 1:
            count.match(len(given[each.name]), values.sizes)
    try:
        solve(operator, values, shapes)
    except (ShapeError, CodeError):
        # Attributes that break a rule give meaningless sizes, so the rule is the better message.
        for rule in operator.requirements:
            ready = all(name in values for name in parameter_names(rule))
            if ready and (reason := call_by_name(rule, values)):
                raise ShapeError(reason) from None
        raise
    for name in sizes_following(operator, {INDEX}):
        values.sizes.values.pop(name, None)
    for name in (name for name in operator.base_sizes if name not in values):
        if name not in operator.case_only_sizes:
            raise ShapeError(f"cannot infer {name} from the inputs of {operator.name}")
    return values.sizes


def _check_lists(call: ResolvedCall, given: Given) -> None:
    for declared in call.operator.inputs:
        names = call.lists.get(declared.name)
        if names is not None and len(given[declared.name]) != len(names):
            raise ShapeError(
                f"{declared.name} has {len(given[declared.name])} tensors, but must have "
                f"{len(names)}"
            )
    if call.lists:
        tensors = _elements(call, given)
        for element in (e for e in call.inputs if not has_leading_axes(call.operator, e)):
            element.match(tuple(tensors[element.name].shape), call.sizes)


def _elements(call: ResolvedCall, given: Given) -> dict[str, torch.Tensor]:
    return {
        element: tensor
        for name, tensors in given.items()
        for element, tensor in zip(call.lists.get(name, (name,)), tensors, strict=False)
    }


def _wrong_dtypes(call: ResolvedCall, given: Given) -> dict[str, bool]:
    """In the order of the call's tensors."""
    tensors = _elements(call, given)
    widened = {each.name for each in call.inputs if each.or_float32}
    return {
        name: dtype_name(tensors[name]) not in (spec.dtype, "float32" * (name in widened))
        for name, spec in call.tensors.items()
        if name in tensors
    }
