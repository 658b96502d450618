"""The sizes of one rank's call: solved from real shapes, and derived by op.py's functions."""

from __future__ import annotations

import operator as python_operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from comm_ops.declaration.functions import Function, call_by_name, mistake_in, parameter_names
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.shapes import Shape, Sizes
from comm_ops.errors import ShapeError

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator

INDEX = "index"
"""The name under which a size function gets a tensor's place in its list."""
CONTEXT = ("rank", "soc")
"""What any function in op.py may take, beside sizes and attributes."""


class Values(Mapping[str, Any]):
    """What op.py's functions may ask for, by name. A derived size is worked out when asked for."""

    def __init__(self, operator: Operator, sizes: Sizes, others: Mapping[str, Any]) -> None:
        self._operator, self.sizes, self._others = operator, sizes, others

    def __getitem__(self, name: str) -> Any:
        if name in self.sizes.values:
            return self.sizes[name]
        if name not in self._operator.sizes:
            return self._others[name]
        source = self._operator.sizes[name]
        size = self._others[source] if isinstance(source, str) else call_by_name(source, self)
        return self._keep(name, size, source)

    def add_case_sizes(self) -> None:
        """A real call reads these from its tensors."""
        for name, function in self._operator.case_sizes.items():
            self._keep(name, call_by_name(function, self), function)

    def _keep(self, name: str, size: Any, source: str | Function) -> Any:
        if not isinstance(source, str):
            if isinstance(size, bool) or not hasattr(size, "__index__"):
                raise mistake_in(source, f"must return a whole number for {name}, not {size!r}")
            # A symbolic size, as under torch.compile, must stay symbolic.
            size = size if hasattr(size, "node") else python_operator.index(size)
        if size < 0:
            raise ShapeError(f"{name} would be {size}, with {self.sizes}")
        self.sizes.values[name] = size
        return size

    def __iter__(self) -> Iterator[str]:
        return iter({**self.sizes.values, **self._operator.sizes, **self._others})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        """Whether it can be had now."""
        if name in self.sizes.values or name in self._others:
            return True
        return name in self._operator.sizes and all(
            each in self for each in needs_of(self._operator, str(name))
        )

    def adding(self, **more: Any) -> Values:
        """Sizes that it derives do not reach this one."""
        sizes = Sizes(dict(self.sizes.values), dict(self.sizes.axes))
        return Values(self._operator, sizes, {**self._others, **more})

    def with_sizes(self, sizes: Sizes) -> Values:
        return Values(self._operator, sizes, self._others)

    def derive(self) -> None:
        """Work out every size that can be had now."""
        for name in self._operator.sizes:
            if name in self:
                self.get(name)


def needs_of(operator: Operator, size: str) -> tuple[str, ...]:
    """The names that a derived size is made from."""
    source = operator.sizes[size]
    return (source,) if isinstance(source, str) else parameter_names(source)


def sizes_following(operator: Operator, names: set[str]) -> set[str]:
    """The derived sizes that depend on any of `names`, however indirectly."""
    found: set[str] = set()
    for _ in operator.sizes:
        reached = names | found
        found |= {size for size in operator.sizes if reached & set(needs_of(operator, size))}
    return found


def solve(operator: Operator, values: Values, shapes: Mapping[str, Shape | None]) -> None:
    """Add to `values` the sizes that these shapes of inputs reveal, and check them all."""
    pending = [each for each in operator.inputs if shapes.get(each.name) is not None]
    given = {each.name: tuple(shapes[each.name] or ()) for each in pending}
    pending = [operator.as_given(e.for_shape(given[e.name]), values) for e in pending]
    while pending:
        ready = next((each for each in pending if _is_ready(each, operator, values)), None)
        if ready is not None:
            for symbol in ready.rule.symbols:
                if symbol in operator.sizes:
                    values.get(symbol)
            ready.match(given[ready.name], values.sizes)
            pending.remove(ready)
            continue
        # No tensor can be read whole, but one of their axes may reveal what the others need.
        known = len(values.sizes.values)
        for tensor in pending:
            for dim, length in tensor.rule.lengths(tensor.name, given[tensor.name]):
                unknown = [symbol for symbol in dim.symbols if symbol not in values.sizes.values]
                free = len(unknown) == 1 and unknown[0] not in (*operator.sizes, *dim.over)
                if free and not (tensor.longer and dim is tensor.rule.dims[0]):
                    dim.match(length, values.sizes)
        if len(values.sizes.values) == known:
            raise ShapeError(f"cannot infer the sizes in {pending[0].name} ({pending[0].shape})")


def _is_ready(tensor: Tensor, operator: Operator, values: Values) -> bool:
    """Whether its axes, read in order, each hold at most one size that is still unknown."""
    revealed: set[str] = set()
    for axis, dim in enumerate(tensor.rule.dims):
        unknown = [each for each in dim.symbols if each not in values and each not in revealed]
        only_bounded = tensor.longer and axis == 0
        if len(unknown) > (not only_bounded) or set(unknown) & {*operator.sizes, *dim.over}:
            return False
        revealed.update(unknown)
    return True
