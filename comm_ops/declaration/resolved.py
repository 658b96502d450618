"""One rank's call, worked out from the declaration. Every other layer reads this."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input, Output
from comm_ops.declaration.shapes import Shape, Sizes


@dataclass(frozen=True)
class TensorSpec:
    shape: Shape
    dtype: str
    data_dtype: str
    """What its values are drawn in. A device may want them widened to `dtype`."""
    layout: str = "contiguous"

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.elements * DTYPES[self.dtype].itemsize


@dataclass(frozen=True)
class ResolvedCall:
    operator: Operator
    dtype: str
    sizes: Sizes
    attributes: dict[str, Any]
    inputs: tuple[Input, ...]
    """Those that are given."""
    outputs: tuple[Output, ...]
    tensors: dict[str, TensorSpec]

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for spec in self.tensors.values())


def resolve(
    operator: Operator,
    sizes: Sizes,
    dtype: str,
    attributes: Mapping[str, Any],
    *,
    absent: Collection[str] = (),
    layouts: Mapping[str, str] | None = None,
    device: str | None = None,
    soc: str | None = None,
) -> ResolvedCall:
    """Without `device`, no device's limits apply, as for a function written in Python."""
    inputs = tuple(each for each in operator.inputs if each.name not in absent)
    tensors = {
        tensor.name: TensorSpec(
            tensor.rule.shape(sizes),
            operator.dtype_of(tensor, dtype, device, soc) if device else tensor.dtype or dtype,
            tensor.dtype or dtype,
            (layouts or {}).get(tensor.name, "contiguous"),
        )
        for tensor in (*inputs, *operator.outputs)
    }
    defaults = {each.name: each.default for each in operator.attributes}
    values = {**defaults, **attributes}
    return ResolvedCall(operator, dtype, sizes, values, inputs, operator.outputs, tensors)
