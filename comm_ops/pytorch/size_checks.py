"""Checks, drawn from the declaration, of a call that differs from a checked one in sizes.

The resolver takes a few hundred microseconds, and these take a few. They only say yes or no: the
resolver finds the words for a no.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from operator import eq, floordiv, ge, itemgetter, mod, mul
from typing import Any

from comm_ops.declaration import Attribute, Limits, Operator
from comm_ops.declaration.functions import Function, parameter_names
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.shapes import RANKS, Dim, Shape, Sizes
from comm_ops.declaration.values import needs_of
from comm_ops.pytorch.forms import follows_shapes

SizeCheck = Callable[[Sequence[Any]], list[Shape] | None]
"""It takes the lengths of the given tensors and then the varying attributes, in one sequence. It
gives the shapes of the new outputs. It gives None, or raises, if the call is wrong or needs more
than other sizes."""
Cell = int
"""A place in the list of the values that a check works with."""
Reader = Callable[[list[Any]], Any]


def varying_attributes(operator: Operator) -> list[Attribute]:
    """Those whose values nothing but the declaration's functions look at."""
    fixed = {name for row in operator.rows for name in row.attributes}
    fixed |= {name for limits in operator.limits_on("cpu") for name in limits.attributes}
    return [
        each
        for each in operator.attributes
        if follows_shapes(each) and not each.between and each.name not in fixed
    ]


def size_check(model: ResolvedCall, kernel: str, *, with_out: bool) -> SizeCheck | None:
    """For calls that have the model's tensors, dtypes and axes. None if there can be none."""
    if any(each.rule.folded for each in (*model.inputs, *model.outputs)):
        return None
    given = [*model.inputs, *(model.outputs if with_out else ())]
    sheet = _Sheet(model, given)
    if not sheet.read_sizes():
        return None
    # On a card, CANN checks the limits.
    sheet.require_rules(model.operator.limits_on(kernel) if kernel == "cpu" else ())
    for tensor in given:
        sheet.require_shape(tensor)
    return sheet.check(() if with_out else model.outputs)


class _Sheet:
    """As in a spreadsheet, a cell is given, constant, or a function of earlier cells."""

    def __init__(self, model: ResolvedCall, given: Sequence[Tensor]) -> None:
        self._model, self._operator = model, model.operator
        self._cells: list[Any] = []
        self._axes = {each.name: [self._add(None) for _ in each.rule.dims] for each in given}
        self._named = {each.name: self._add(None) for each in varying_attributes(self._operator)}
        self._given_count = len(self._cells)
        self._constants: set[Cell] = set()
        self._formulas: dict[tuple[Function, tuple[Cell, ...]], Cell] = {}
        self._numbers: dict[int, Cell] = {}
        self._equal: list[tuple[Cell, Cell]] = []
        self._at_least: list[tuple[Cell, Cell]] = []

    def read_sizes(self) -> bool:
        """False if the inputs reveal a size, but on no axis by itself."""
        axes = {
            dim.text: self._axes[tensor.name][axis]
            for tensor in self._model.inputs
            for axis, dim in enumerate(tensor.rule.dims)
            if axis or not tensor.longer
        }
        group_sizes = {RANKS, *(group.name for group in self._operator.groups)}
        pending = [name for name in self._model.sizes.values if name not in group_sizes]
        for name in [name for name in pending if name not in self._operator.sizes]:
            if name in axes:
                self._named[name] = axes[name]
            elif any(name in tensor.rule.symbols for tensor in self._model.inputs):
                return False
            pending.remove(name)
        while pending:
            name = next(e for e in pending if not {*needs_of(self._operator, e)} & {*pending})
            source = self._operator.sizes[name]
            size = self._value(source) if isinstance(source, str) else self._call(source)
            self._named[name] = size
            self._at_least.append((size, self._number(0)))
            pending.remove(name)
        return True

    def require_rules(self, limits: Sequence[Limits]) -> None:
        model = self._model
        rules = (*self._operator.requirements, *(each.requires for each in limits))
        reasons = [self._call(rule) for rule in rules if rule]
        reasons += [self._excluded_by(each) for each in limits if each.sizes or each.multiples]
        self._equal += [(reason, self._constant(None)) for reason in reasons]
        for output in self._operator.outputs:
            if output.only_if:
                is_present = self._formula(bool, self._call(output.only_if))
                self._equal.append((is_present, self._constant(output.name in model.tensors)))

    def require_shape(self, tensor: Tensor) -> None:
        for axis, dim in enumerate(tensor.rule.dims):
            pairs = self._at_least if tensor.longer and not axis else self._equal
            pairs.append((self._axes[tensor.name][axis], self._length(dim)))

    def check(self, new: Sequence[Tensor]) -> SizeCheck:
        shapes = [_reader([self._length(dim) for dim in each.rule.dims]) for each in new]
        steps = [(cell, function, _reader(of)) for (function, of), cell in self._formulas.items()]
        tests = [
            (
                relation,
                _reader(a for a, b in pairs if a != b),
                _reader(b for a, b in pairs if a != b),
            )
            for relation, pairs in ((eq, self._equal), (ge, self._at_least))
        ]
        others = self._cells[self._given_count :]

        def check(given: Sequence[Any]) -> list[Shape] | None:
            cells = [*given, *others]
            for cell, function, read in steps:
                cells[cell] = function(*read(cells))
            for relation, left, right in tests:
                if not all(map(relation, left(cells), right(cells))):
                    return None
            return [read(cells) for read in shapes]

        return check

    def _excluded_by(self, limits: Limits) -> Cell:
        dtype, names = self._model.dtype, tuple(self._model.sizes.values)

        def reason(*values: int) -> str | None:
            return limits.excludes(dtype, Sizes(dict(zip(names, values, strict=True))))

        return self._formula(reason, *map(self._value, names))

    def _length(self, dim: Dim) -> Cell:
        above = self._product(dim.times)
        if not dim.over:
            return above
        below = self._product(dim.over)
        self._equal.append((self._formula(mod, above, below), self._number(0)))
        return self._formula(floordiv, above, below)

    def _product(self, factors: Sequence[str]) -> Cell:
        *others, last = factors
        cell = self._number(int(last)) if last.isdigit() else self._value(last)
        return self._formula(mul, self._product(others), cell) if others else cell

    def _call(self, function: Function) -> Cell:
        return self._formula(_by_position(function), *map(self._value, parameter_names(function)))

    def _formula(self, function: Function, *arguments: Cell) -> Cell:
        if self._constants.issuperset(arguments):
            return self._constant(function(*(self._cells[each] for each in arguments)))
        if (function, arguments) not in self._formulas:
            self._formulas[function, arguments] = self._add(None)
        return self._formulas[function, arguments]

    def _value(self, name: str) -> Cell:
        if name not in self._named:
            self._named[name] = self._constant(self._model.values[name])
        return self._named[name]

    def _number(self, number: int) -> Cell:
        if number not in self._numbers:
            self._numbers[number] = self._constant(number)
        return self._numbers[number]

    def _constant(self, value: Any) -> Cell:
        self._constants.add(cell := self._add(value))
        return cell

    def _add(self, value: Any) -> Cell:
        self._cells.append(value)
        return len(self._cells) - 1


def _reader(cells: Iterable[Cell]) -> Reader:
    """Gives a tuple, which itemgetter does only for several."""
    places = list(cells)
    if len(places) > 1:
        return itemgetter(*places)
    if not places:
        return lambda values: ()
    (place,) = places
    return lambda values: (values[place],)


def _by_position(function: Function) -> Function:
    """It takes the values of `parameter_names`, in their order."""
    names = parameter_names(function)
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    if names == tuple(each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD):
        return function
    return lambda *values: function(**dict(zip(names, values, strict=True)))
