"""Calling the functions of an operator's golden file, and reporting their mistakes as bad input."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from comm_ops.cases.calls import Call
from comm_ops.cases.requests import params_of
from comm_ops.cases.rows import with_rows
from comm_ops.declaration import Operator, Output
from comm_ops.declaration.catalog import golden_file, load_function, load_golden, load_module
from comm_ops.declaration.functions import (
    Function,
    call_guarded,
    mistake_in,
    parameter_names,
    takes_any_keyword,
    unfilled,
)
from comm_ops.declaration.parameters import Tensor, as_returned_values
from comm_ops.declaration.shapes import Sizes
from comm_ops.errors import CodeError, UsageError

Inputs = Mapping[str, Sequence[Any] | None]
"""By name, each rank's values. None for an input that no rank gives."""
Arrays = dict[str, np.ndarray]

OPTIONAL_FUNCTIONS = (
    "make_inputs",
    "canonical",
    "carried_error",
    "inexact_terms",
    "between_steps",
    "describe_fault",
)


@dataclass
class Expected:
    """What the golden returned."""

    values: Arrays = field(default_factory=dict)
    """In float64, for each output that is not opaque. Undefined elements are 0."""
    undefined: Arrays = field(default_factory=dict)
    """The masks of those that have undefined elements."""
    integers: Arrays = field(default_factory=dict)
    """Those that it gave as integers, which float64 may not hold."""
    returned: dict[str, Any] = field(default_factory=dict)
    """By declared output, in the golden's order, as it gave them."""

    def set_rows(self, name: str, rows: int) -> None:
        """Cut an output to so many rows, or add undefined ones."""
        values = self.values[name]
        if len(values) != rows:
            undefined = self.undefined.get(name, np.zeros(values.shape, bool))
            self.undefined[name] = with_rows(undefined, rows, True)
            self.values[name] = with_rows(values, rows)
            if name in self.integers:
                self.integers[name] = with_rows(self.integers[name], rows)


@functools.cache
def optional_function(operator: Operator, name: str) -> Function | None:
    try:
        path = golden_file(operator)
    except UsageError:
        if all(output.opaque for output in operator.outputs):
            return None
        raise
    if not hasattr(load_module(path), name):
        return None
    function = load_function(path, name)
    # A golden may have a helper of this name for a script of its own.
    if name == "make_inputs" and not {"rng", "rank"} & set(parameter_names(function)):
        return function if takes_any_keyword(function) else None
    return function


@functools.cache
def golden_function(operator: Operator) -> Function:
    return load_golden(operator)


def call_with_context(
    function: Function, call: Call, rank: int, /, *arguments: Any, **keywords: Any
) -> Any:
    """Beside `keywords`, the function gets those settings and facts of the call that it names."""
    named = unfilled(function, len(arguments))
    known = {**call.on(rank).attributes, **params_of(call.root.operator, call.case), "rank": rank}
    # A parameter with a default may be the function's own, though it has the name of a fact.
    if needed := {name for name in named if named[name]} - {*known, *keywords}:
        known |= {name: fact for name, fact in _facts(call, rank).items() if name in needed}
    wanted = {name: known[name] for name in named if name in known}
    # The data holds NaN and infinities on purpose.
    with np.errstate(all="ignore"):
        try:
            return call_guarded(function, *arguments, **{**wanted, **keywords})
        except CodeError as error:
            raise CodeError(f"{str(error).rstrip()} (with {call.on(rank).sizes})") from None


def attributes_by_rank(call: Call) -> dict[str, Any]:
    """One that may differ between ranks is a list, by rank, as the inputs are."""
    differing, ranks = call.operator.differing, range(len(call.members))
    return {
        name: [call.on(rank).attributes[name] for rank in ranks] if name in differing else value
        for name, value in call.attributes.items()
    }


def run_golden(
    call: Call, inputs: Inputs, rank: int, sizes: Sizes, like: Arrays | None = None
) -> Expected:
    """This rank's outputs. `sizes` may be those of a block of the call.

    A partly filled output gets as many rows as it has in `like`, which is a result for other
    inputs, so that the two can be compared.
    """
    resolved, expected = call.on(rank), Expected()
    if not resolved.judged:
        return expected
    function = golden_function(call.operator)
    takes_sizes = unfilled(function, len(inputs)).get("sizes")
    keywords: dict[str, Any] = {"sizes": sizes} if takes_sizes else {}
    keywords |= {"rank": rank, **attributes_by_rank(call)}
    returned = call_with_context(function, call, rank, *inputs.values(), **keywords)
    expected.returned = by_output(function, call.operator.outputs, returned)
    judged = [output.name for output in call.operator.outputs if not output.opaque]
    try:
        flat = resolved.unpacked({name: expected.returned[name] for name in judged})
    except ValueError as error:
        raise mistake_in(function, f"returned another length, but {error}") from None
    for output in resolved.judged:
        value, shape = flat[output.name], output.rule.shape(sizes)
        array = checked_array(function, output, value, shape, sizes, output.partly_filled)
        values = np.asarray(array).astype(np.float64, copy=False)
        if np.ma.is_masked(array):
            expected.undefined[output.name] = np.ma.getmaskarray(array)
            values = np.where(expected.undefined[output.name], 0.0, values)
        expected.values[output.name] = values
        if array.dtype.kind in "iu":
            expected.integers[output.name] = np.ma.filled(array, 0)
        if output.partly_filled and like and output.name in like:
            expected.set_rows(output.name, len(like[output.name]))
    return expected


def by_output(function: Function, outputs: Sequence[Output], returned: Any) -> dict[str, Any]:
    """A function may leave out all of the opaque outputs, or give anything for them."""
    judged = [output for output in outputs if not output.opaque]
    for listed in (outputs, judged):
        values = as_returned_values(listed, returned)
        if len(values) == len(listed):
            return {output.name: value for output, value in zip(listed, values, strict=True)}
    names = ", ".join(output.name for output in outputs)
    raise mistake_in(function, f"must return {names}, but returned {len(values)} values")


def checked_array(
    function: Function,
    tensor: Tensor,
    value: Any,
    shape: tuple[int, ...],
    sizes: Sizes,
    may_be_shorter: bool = False,
) -> np.ndarray:
    """What `function` returned for a declared tensor, if it is numbers of the right shape."""
    try:
        # Only numpy.ma keeps the masks of the rows in a list.
        array = np.ma.array(value) if isinstance(value, list | tuple) else np.asanyarray(value)
    except ValueError:
        array = np.asarray(None)
    numeric = np.can_cast(array.dtype, np.float64, "same_kind")
    shorter = may_be_shorter and array.shape[1:] == shape[1:] and () < array.shape < shape
    if not (numeric and (shorter or array.shape == shape)):
        given = f"shape {array.shape}" if numeric else repr(value)[:60]
        raise mistake_in(
            function,
            f"returned {given} for {tensor.name}, which is declared as ({tensor.shape}) = "
            f"{shape} with {sizes}",
        )
    return array


def carried_errors(
    call: Call, inputs: Inputs, rank: int, outputs: Arrays, bounds: Arrays
) -> Arrays:
    """For outputs made from other outputs, the error that they inherit, if the golden says."""
    function = optional_function(call.operator, "carried_error")
    if function is None:
        return {}
    keywords = {"rank": rank, "outputs": outputs, "bounds": bounds, **attributes_by_rank(call)}
    carried = call_with_context(function, call, rank, *inputs.values(), **keywords)
    if not isinstance(carried, Mapping) or not carried.keys() <= outputs.keys():
        raise mistake_in(function, f"must return a dict whose keys are among {', '.join(outputs)}")
    try:
        errors = {name: np.asarray(error, float) for name, error in carried.items()}
        return {name: np.broadcast_to(errors[name], outputs[name].shape) for name in errors}
    except (ValueError, TypeError) as error:
        raise mistake_in(function, f"must give numbers in each output's shape: {error}") from None


def inexact_terms(
    call: Call, inputs: Inputs, rank: int, outputs: Arrays
) -> dict[str, tuple[np.ndarray, int]]:
    """If the golden lists the terms of `outputs`: the sum of their magnitudes, and their number."""
    function = optional_function(call.operator, "inexact_terms")
    if function is None:
        return {}
    keywords = {"rank": rank, **attributes_by_rank(call)}
    listed = call_with_context(function, call, rank, *inputs.values(), **keywords)
    if not isinstance(listed, Mapping) or not listed.keys() >= outputs.keys():
        raise mistake_in(function, f"must return a dict with the keys {', '.join(outputs)}")
    found = {}
    for name in outputs:
        total, count = np.zeros(outputs[name].shape), 0
        try:
            with np.errstate(all="ignore"):
                for term in listed[name]:
                    total += np.where(np.isfinite(term), np.abs(term), 0)
                    count += 1
        except Exception as error:
            raise mistake_in(function, f"must give terms in {name}'s shape: {error}") from None
        found[name] = total, count
    return found


def _facts(call: Call, rank: int) -> dict[str, Any]:
    resolved = call.on(rank)
    parts = call.group_parts()
    shapes: dict[str, Any] = {name: spec.shape for name, spec in resolved.tensors.items()}
    dtypes = {name: spec.dtype for name, spec in resolved.tensors.items()}
    for name, elements in resolved.lists.items():
        shapes[name], dtypes[name] = [shapes[each] for each in elements], resolved.row.tensors[name]
    return {
        "sizes": resolved.sizes,
        "shapes": shapes,
        "dtypes": dtypes,
        "members": call.members,
        "groups": {name: next((p for p in parts[name] if rank in p), ()) for name in parts},
    }
