"""Tensors such as (S, B, H) where the declaration says (M, H).

The rules hold for axis 0, and the axes that follow it ride along. The kernel sees M = S * B.
"""

import dataclasses
import math
from collections.abc import Mapping

from comm_ops.abi.arguments import TensorArgument
from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.pytorch_fields import has_leading_axes
from comm_ops.declaration.shapes import MAX_AXES, Shape
from comm_ops.errors import ShapeError


class InnerAxes:
    """The axes between axis 0 and the other declared ones, which a call's tensors share."""

    def __init__(self, operator: Operator, shapes: Mapping[str, Shape]) -> None:
        """`shapes` are those of the given inputs."""
        self._operator = operator
        self.lengths: Shape = ()
        self._inputs = [
            each for each in operator.inputs if each.name in shapes and self._is_on(each)
        ]
        if not self._inputs:
            return
        first, *others = self._inputs
        self.lengths = _inner_of(first, shapes[first.name])
        if self.lengths and len(shapes[first.name]) > MAX_AXES:
            raise ShapeError(
                f"{first.name} has shape {shapes[first.name]}, but can have up to {MAX_AXES} "
                "dimensions: flatten some of those after axis 0"
            )
        for other in others:
            if _inner_of(other, shapes[other.name]) != self.lengths:
                raise ShapeError(
                    f"{other.name} has shape {shapes[other.name]}, but must be ({other.shape}) "
                    f"with the axes {self.lengths} after axis 0, like {first.name}"
                )

    def removed_from(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        pairs = ((each.name, shapes[each.name]) for each in self._inputs)
        return {**shapes, **{name: s[:1] + s[1 + len(self.lengths) :] for name, s in pairs}}

    def added_to(self, tensor: Tensor, shape: Shape) -> Shape:
        return (shape[0], *self.lengths, *shape[1:]) if self._is_on(tensor) else shape

    def note(self) -> str:
        """For an error that speaks of shapes without these axes."""
        names = " and ".join(each.name for each in self._inputs)
        return (
            f" ({self._operator.leading_axes} counts axis 0 alone: the axes {self.lengths} that "
            f"follow it in {names} are left out here)"
        )

    def _is_on(self, tensor: Tensor) -> bool:
        return has_leading_axes(self._operator, tensor)


def folded(
    operator: Operator, described: Mapping[str, TensorArgument], *, on_card: bool = False
) -> dict[str, TensorArgument]:
    """The tensors of a checked call, as its kernel must see them.

    Our runtime compares the ranks' axes through the storage's shape. CANN would tile by that.
    """
    result = dict(described)
    for declared in operator.tensors:
        if has_leading_axes(operator, declared) and (given := described.get(declared.name)):
            shape = tuple(given.shape)
            if count := len(_inner_of(declared, shape)):
                view = (math.prod(shape[: 1 + count]), *shape[1 + count :])
                storage = None if on_card else shape
                result[declared.name] = dataclasses.replace(given, shape=view, storage=storage)
    return result


def _inner_of(tensor: Tensor, shape: Shape) -> Shape:
    return shape[1 : 1 + max(len(shape) - len(tensor.rule.dims), 0)]
