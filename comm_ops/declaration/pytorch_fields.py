"""The fields of a declaration that only the PyTorch API reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from comm_ops.declaration.parameters import Input, Output, Tensor
from comm_ops.declaration.values import sizes_following
from comm_ops.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator

Placement = int | Literal["partial"]
"""The axis along which the ranks split a tensor, or that it is the sum of theirs."""
PARTIAL = "partial"


def has_leading_axes(operator: Operator, tensor: Tensor) -> bool:
    dims = tensor.rule.dims
    return bool(dims) and operator.leading_axes in dims[0].symbols


def lapsed_fields(operator: Operator, changes: Mapping[str, Any]) -> dict[str, Any]:
    """What a variant does not inherit, since it was said of other shapes."""
    tensors = (*changes.get("inputs", operator.inputs), *changes.get("outputs", operator.outputs))
    same = list(map(_form_of, tensors)) == list(map(_form_of, operator.tensors))
    if same and not changes.keys() & {"sizes", "case_sizes", "per_rank", "groups", "collective"}:
        return {}
    return {"leading_axes": None, "placements": {}}


def _form_of(tensor: Any) -> list[Any]:
    fields = ("name", "shape", "count", "longer", "or_shape", "overwrites", "partly_filled")
    return [getattr(tensor, each, None) for each in (*fields, "transposable", "shared")]


def check_pytorch_fields(operator: Operator) -> None:
    if type(operator.autocast) is not bool:
        raise UsageError(f"autocast must be True or False, not {operator.autocast!r}")
    if not isinstance(operator.placements, Mapping):
        raise UsageError('placements must be a dict, such as {"x": 0, "y": -1}')
    if operator.leading_axes is not None:
        _check_leading_axes(operator, operator.leading_axes)
    tensors = {each.name: each for each in operator.tensors}
    for name, placement in operator.placements.items():
        if name not in tensors:
            raise UsageError(unknown_name("tensor in placements", str(name), tensors))
        _check_placement(tensors[name], placement)


def _check_leading_axes(operator: Operator, size: str) -> None:
    required = (each for each in operator.inputs if not each.optional)
    if not any(has_leading_axes(operator, each) for each in required):
        raise UsageError(
            f"leading_axes must name a size on the first axis of a required input, not {size!r}"
        )
    if size in {*operator.sizes, *operator.differing} or sizes_following(operator, {size}):
        raise UsageError(f"leading_axes cannot name {size}: it is in sizes, or differs by rank")
    for tensor in (each for each in operator.tensors if size in each.rule.symbols):
        first, *others = tensor.rule.dims
        only_first = first.times.count(size) == 1 and size not in first.over
        if not only_first or any(size in each.symbols for each in others):
            raise UsageError(
                f"leading_axes names {size}, so {tensor.name} can have it only as a factor of its "
                f"first axis, not as in ({tensor.shape})"
            )
        special = [tensor.rule.folded, tensor.count is not None, tensor.longer]
        if isinstance(tensor, Input):
            special += [bool(tensor.or_shape), tensor.transposable]
        elif isinstance(tensor, Output):
            special += [bool(tensor.overwrites), tensor.partly_filled]
        if any(special):
            raise UsageError(
                f"leading_axes names {size}, so {tensor.name} cannot have ..., count, longer, "
                "or_shape, transposable, overwrites or partly_filled"
            )


def _check_placement(tensor: Tensor, placement: Any) -> None:
    axes, is_input = tensor.rule.min_axes, isinstance(tensor, Input)
    is_axis = type(placement) is int and -axes <= placement < axes
    if not is_axis and not (is_input and placement == PARTIAL):
        also = ' or "partial"' * is_input
        raise UsageError(
            f"placements must give {tensor.name} an axis of ({tensor.shape}){also}, "
            f"not {placement!r}"
        )
