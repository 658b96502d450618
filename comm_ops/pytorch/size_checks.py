"""Checks, compiled from the declaration, of a call that differs from a checked one in sizes.

The resolver takes a few hundred microseconds, and these take a few. They only say yes or no: the
resolver finds the words for a no.
"""

from collections.abc import Callable, Sequence
from typing import Any

from comm_ops.declaration import Attribute, Operator
from comm_ops.declaration.functions import Function, parameter_names
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.shapes import RANKS, Dim, Shape, Sizes
from comm_ops.declaration.values import needs_of
from comm_ops.pytorch.forms import follows_shapes

SizeCheck = Callable[[Sequence[Any], Sequence[Any]], tuple[Shape, ...] | None]
"""`check(tensors, attributes)` gives the shapes of all tensors, new outputs too. It gives None, or
raises, if the call is wrong or needs more than other sizes."""


def varying_attributes(operator: Operator) -> list[Attribute]:
    """Those whose values nothing but the declaration's functions look at."""
    fixed = {name for row in operator.rows for name in row.attributes}
    fixed |= {name for limits in operator.limits_on("cpu") for name in limits.attributes}
    return [
        each
        for each in operator.attributes
        if follows_shapes(each) and not each.between and each.name not in fixed
    ]


def size_check(model: ResolvedCall, *, with_out: bool) -> SizeCheck | None:
    """For CPU calls that have the model's tensors, dtypes and axes. None if there can be none."""
    source = _Source(model)
    given = [*model.inputs, *(model.outputs if with_out else ())]
    if any(each.rule.folded for each in (*model.inputs, *model.outputs)):
        return None
    source.read_attributes()
    source.read_shapes(given)
    if not source.read_sizes():
        return None
    source.require_rules()
    for tensor in given:
        source.require_shape(tensor)
    return source.compiled(given, () if with_out else model.outputs)


class _Source:
    """Its variables are `size_M`, `attribute_counts` and `shape_x`, by their declared names."""

    def __init__(self, model: ResolvedCall) -> None:
        self._model, self._operator = model, model.operator
        self._lines: list[str] = []
        self._scope: dict[str, Any] = {"Sizes": Sizes}
        self._variables: dict[str, str] = {}
        self._group_sizes = {RANKS, *(group.name for group in model.operator.groups)}

    def read_attributes(self) -> None:
        varying = varying_attributes(self._operator)
        for index, each in enumerate(self._operator.attributes):
            name = f"attribute_{each.name}"
            self._lines.append(f"{name} = attributes[{index}]")
            if each.is_list:
                self._require(f"type({name}) in (list, tuple)")
                self._lines.append(f"{name} = tuple({name})")
            if each in varying:
                self._variables[each.name] = name
                self._require(f"type({f'sum({name})' if each.is_list else name}) is int")
            else:
                self._require(f"{name} == {self._constant(self._model.attributes[each.name])}")

    def read_shapes(self, given: Sequence[Tensor]) -> None:
        self._lines += [f"shape_{e.name} = tensors[{i}].shape" for i, e in enumerate(given)]

    def read_sizes(self) -> bool:
        """False if the inputs reveal a size, but on no axis by itself."""
        axes = {
            dim.text: f"shape_{tensor.name}[{axis}]"
            for tensor in self._model.inputs
            for axis, dim in enumerate(tensor.rule.dims)
            if axis or not tensor.longer
        }
        pending = [name for name in self._model.sizes.values if name not in self._group_sizes]
        for name in [name for name in pending if name not in self._operator.sizes]:
            if name in axes:
                self._set_size(name, axes[name])
            elif any(name in tensor.rule.symbols for tensor in self._model.inputs):
                return False
            pending.remove(name)
        while pending:
            name = next(e for e in pending if not {*needs_of(self._operator, e)} & {*pending})
            source = self._operator.sizes[name]
            self._set_size(
                name, self._value(source) if isinstance(source, str) else self._call(source)
            )
            self._require(f"size_{name} >= 0")
            pending.remove(name)
        return True

    def require_rules(self) -> None:
        model, limits = self._model, self._operator.limits_on("cpu")
        for rule in (*self._operator.requirements, *(each.requires for each in limits)):
            if rule:
                self._require(f"{self._call(rule)} is None")
        sizes = ", ".join(f"{name!r}: {self._value(name)}" for name in model.sizes.values)
        for each in (each for each in limits if each.sizes or each.multiples):
            self._require(
                f"not {self._constant(each)}.excludes({model.dtype!r}, Sizes({{{sizes}}}))"
            )
        for output in (each for each in self._operator.outputs if each.only_if):
            assert output.only_if
            self._require(f"bool({self._call(output.only_if)}) is {output.name in model.tensors}")

    def require_shape(self, tensor: Tensor) -> None:
        for axis, dim in enumerate(tensor.rule.dims):
            relation = ">=" if tensor.longer and not axis else "=="
            self._require(f"shape_{tensor.name}[{axis}] {relation} {self._length(dim)}")

    def compiled(self, given: Sequence[Tensor], new: Sequence[Tensor]) -> SizeCheck:
        shapes = [f"shape_{each.name}, " for each in given]
        shapes += [f"({''.join(f'{self._length(d)}, ' for d in e.rule.dims)}), " for e in new]
        lines = ["def check(tensors, attributes):", *self._lines, f"return {''.join(shapes)}"]
        exec(
            compile("\n    ".join(lines), f"<sizes of {self._operator.name}>", "exec"), self._scope
        )
        return self._scope["check"]

    def _require(self, condition: str) -> None:
        self._lines.append(f"if not {condition}: return None")

    def _set_size(self, name: str, expression: str) -> None:
        self._lines.append(f"size_{name} = {expression}")
        self._variables[name] = f"size_{name}"

    def _length(self, dim: Dim) -> str:
        above, below = (
            " * ".join(each if each.isdigit() else self._value(each) for each in factors)
            for factors in (dim.times, dim.over)
        )
        if not below:
            return above
        self._require(f"{above} % ({below}) == 0")
        return f"{above} // ({below})"

    def _call(self, function: Function) -> str:
        arguments = (f"{name}={self._value(name)}" for name in parameter_names(function))
        return f"{self._constant(function)}({', '.join(arguments)})"

    def _value(self, name: str) -> str:
        return self._variables.get(name) or self._constant(self._model.values[name])

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._scope)}"
        self._scope[name] = value
        return name
