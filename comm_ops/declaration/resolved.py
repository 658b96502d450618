"""One rank's call, worked out from the declaration. Every other layer reads this."""

import dataclasses
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.functions import Function, call_by_name, mistake_in
from comm_ops.declaration.limits import Limits
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Input, Output, Tensor
from comm_ops.declaration.rows import Row, find_row
from comm_ops.declaration.shapes import Shape, Sizes, parse_dim
from comm_ops.declaration.values import INDEX, Values, sizes_following
from comm_ops.errors import ShapeError

MAX_LIST_LENGTH = 1024

AnyTensor = TypeVar("AnyTensor", bound=Tensor)
Item = TypeVar("Item")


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
        return DTYPES[self.dtype].nbytes(self.elements)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a case or a caller has decided for one rank."""

    sizes: Sizes
    """The rank counts, and those of `--shape` or of the inputs."""
    dtype: str
    attributes: Mapping[str, Any]
    rank: int = 0
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """By tensor, where several rows of dtypes would fit."""
    absent: Collection[str] = ()
    other_shape: Collection[str] = ()
    layouts: Mapping[str, str] = field(default_factory=dict)
    device: str | None = None
    """Whose kernel runs it. None for a function written in Python."""
    soc: str | None = None


@dataclass(frozen=True)
class ResolvedCall:
    """A tensor list appears here as its elements, which are named like `x[0]`."""

    operator: Operator
    row: Row
    values: Values
    attributes: dict[str, Any]
    inputs: tuple[Input, ...]
    """Those that are given."""
    outputs: tuple[Output, ...]
    tensors: dict[str, TensorSpec]
    lists: dict[str, tuple[str, ...]]
    """The names of each tensor list's elements."""

    @property
    def dtype(self) -> str:
        return self.row.dtype

    @property
    def sizes(self) -> Sizes:
        return self.values.sizes

    @property
    def judged(self) -> tuple[Output, ...]:
        """The outputs whose values the golden gives."""
        return tuple(output for output in self.outputs if not output.opaque)

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for spec in self.tensors.values())

    def packed(self, declared: Sequence[Tensor], items: Mapping[str, Item]) -> list[Any]:
        """For each declared tensor: its item, a list of its elements' items, or None."""
        return [
            [items.get(name) for name in self.lists[tensor.name]]
            if tensor.name in self.lists
            else items.get(tensor.name)
            for tensor in declared
        ]

    def unpacked(self, items: Mapping[str, Any]) -> dict[str, Any]:
        """By element, from items by declared tensor. ValueError if a list has the wrong length."""
        flat = {}
        for name, item in items.items():
            if name not in self.lists:
                flat[name] = item
            elif isinstance(item, list | tuple) and len(item) == len(self.lists[name]):
                flat.update(zip(self.lists[name], item, strict=True))
            else:
                raise ValueError(f"{name} must be a list of {len(self.lists[name])}")
        return flat

    def excluded(self, device: str, soc: str | None) -> str | None:
        """The limit of the device that this call breaks, if any."""
        if reason := self.operator.excludes(device, soc, self.dtype, self.sizes):
            return reason
        reasons = (self._breaks_values(limits) for limits in self.operator.limits_on(device, soc))
        return next(filter(None, reasons), None)

    def window_bytes(self, device: str, soc: str | None) -> int:
        """How large HCCL_BUFFSIZE must be; 0 if the declaration does not say."""
        functions = [each.window_bytes for each in self.operator.limits_on(device, soc)]
        return max((int(call_by_name(f, self.values)) for f in functions if f), default=0)

    def breaks(self, limits: Limits) -> str | None:
        return limits.excludes(self.dtype, self.sizes) or self._breaks_values(limits)

    def _breaks_values(self, limits: Limits) -> str | None:
        for name, allowed in limits.attributes.items():
            if self.attributes[name] not in allowed:
                choices = " or ".join(map(repr, allowed))
                return f"{name} must be {choices}, not {self.attributes[name]!r}"
        if not limits.requires:
            return None
        known = {} if "dtypes" in self.values else {"dtypes": self.row.tensors}
        return _objection(limits.requires, self.values.adding(**known))


def resolve(operator: Operator, request: Request) -> ResolvedCall:
    """ShapeError says which rule of the operator the request breaks."""
    attributes = {each.name: request.attributes[each.name] for each in operator.attributes}
    declared = [
        next((f for name, f in tensor.other_shapes.items() if name in request.other_shape), tensor)
        for tensor in operator.inputs
        if tensor.name not in request.absent
    ]
    declared = [operator.as_given(tensor, attributes) for tensor in declared]
    axes = {tensor.name: len(tensor.rule.dims) for tensor in declared}
    context: dict[str, Any] = {tensor.name: axes.get(tensor.name) for tensor in operator.inputs}
    context |= {**attributes, "rank": request.rank, "soc": request.soc}
    values = Values(operator, request.sizes, context).adding()
    for size in operator.case_sizes:
        if not any(size in tensor.rule.symbols for tensor in declared):
            values.sizes.values[size] = 0
    for requirement in operator.requirements:
        if reason := _objection(requirement, values):
            raise ShapeError(reason)
    values.derive()
    row = find_row(operator, request.dtype, attributes, request.dtypes)

    specs: dict[str, TensorSpec] = {}
    lists: dict[str, tuple[str, ...]] = {}

    def add(tensor: AnyTensor) -> list[AnyTensor]:
        elements = [tensor] if tensor.count is None else list(_elements(operator, tensor, values))
        if tensor.count is not None:
            lists[tensor.name] = tuple(each.name for each in elements)
        drawn = row.tensors[tensor.name]
        wanted = request.device and operator.device_dtype(
            tensor, request.dtype, request.device, request.soc
        )
        for each in elements:
            layout = request.layouts.get(tensor.name, "contiguous")
            specs[each.name] = TensorSpec(
                each.shape_at(values.sizes), wanted or drawn, drawn, layout
            )
        return elements

    inputs = tuple(each for tensor in declared for each in add(tensor))
    present = [o for o in operator.outputs if not o.only_if or call_by_name(o.only_if, values)]
    outputs = tuple(each for tensor in present for each in add(_settled(tensor, values)))
    return ResolvedCall(operator, row, values, attributes, inputs, outputs, specs, lists)


def _objection(function: Function | None, values: Values) -> str | None:
    reason = call_by_name(function, values) if function else None
    if function and not isinstance(reason, str | None):
        raise mistake_in(function, f"must return the broken rule as text, or None, not {reason!r}")
    return reason


def _settled(output: Output, values: Values) -> Output:
    if callable(output.moved):
        return dataclasses.replace(output, moved=bool(call_by_name(output.moved, values)))
    return output


def _elements(operator: Operator, tensor: AnyTensor, values: Values) -> Iterator[AnyTensor]:
    """A size that depends on the index gets a symbol of its own for each element."""
    varying = sizes_following(operator, {INDEX}).intersection(tensor.rule.symbols)
    count, common = parse_dim(str(tensor.count)).evaluate(values.sizes), values.adding()
    if count > MAX_LIST_LENGTH:
        raise ShapeError(
            f"{tensor.name} would be {count} tensors; a list has up to {MAX_LIST_LENGTH}"
        )
    for index in range(count):
        own, shape = common.adding(**{INDEX: index}), tensor.shape
        for symbol in varying:
            values.sizes.values[f"{symbol}_{index}"] = own[symbol]
            shape = re.sub(rf"\b{symbol}\b", f"{symbol}_{index}", shape)
        changes: dict[str, Any] = {"name": f"{tensor.name}[{index}]", "shape": shape, "count": None}
        if isinstance(tensor, Output) and tensor.overwrites:
            changes["overwrites"] = f"{tensor.overwrites}[{index}]"
        yield dataclasses.replace(tensor, **changes)
