"""How far from the golden a correct kernel may be. docs/precision.md derives it."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.arithmetic import (
    arithmetic_for_bounds,
    operand_count,
    rounding_count,
    term_count,
)
from comm_ops.cases.by_rank import golden_inputs
from comm_ops.cases.formats import float_format, is_float
from comm_ops.cases.golden import Arrays, carried_errors, inexact_terms, optional_function
from comm_ops.cases.made_inputs import made_names
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration import Input, Output
from comm_ops.declaration.dtypes import DTYPES, FLOAT8_DTYPES
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import UsageError

ACCUMULATOR = float_format("float32")
HALF = float_format("float16")
# Functions such as exp and rsqrt are approximations, several steps long.
FUNCTION_ROUNDINGS = 3
FUNCTION_TERMS = 32
# In a shorter row, every element may have cancelled.
FEW_ELEMENTS = 8
NUDGE = 2.0**-24

Ways = Callable[[int, Shape], np.ndarray | int]
"""Given a rank and the shape of its input, 1 for the elements that grow and -1 for the others."""


@dataclass(frozen=True)
class Allowance:
    magnitude: np.ndarray
    """The sum of the terms' magnitudes, which every partial sum stays under."""
    bound: np.ndarray
    unsettled: np.ndarray
    """Where rounding may decide between a number, either infinity and NaN."""


def allowances(
    evaluation: Evaluation, whole_inputs: bool, thorough: bool = False
) -> dict[str, Allowance]:
    """For each output that is not exact. `whole_inputs` says that all inputs hold integers.

    A `thorough` search for cancellation runs the golden many more times, and narrows no bound.
    """
    polynomial = arithmetic_for_bounds(evaluation.call).polynomial
    inexact = [output for output in evaluation.resolved.judged if not evaluation.is_exact(output)]
    found = {each.name: _stated(evaluation, each) for each in inexact if each.has_tolerance}
    outputs = [output for output in inexact if not output.has_tolerance]
    found |= _of_listed_terms(evaluation, outputs)
    outputs = [output for output in outputs if output.name not in found]
    if not outputs:
        return found
    sums = _summed_magnitudes(evaluation)
    summed = {each.name for each in outputs if is_float(evaluation.dtype(each))} & polynomial
    with np.errstate(all="ignore"):
        found |= {
            output.name: _of_sum(evaluation, output, sums[output.name], whole_inputs)
            if output.name in summed
            else _of_function(evaluation, output, sums[output.name], 0.0)
            for output in outputs
        }
        carried = _carried(evaluation, found)
        functions = [each for each in outputs if each.name not in {*summed, *carried}]
        sensitivities = _sensitivities(evaluation, thorough) if functions else {}
        for output in outputs:
            name = output.name
            if name in carried:
                found[name] = _of_derived(evaluation, output, carried[name])
            elif output in functions:
                found[name] = _of_function(evaluation, output, sums[name], sensitivities[name])
        if evaluation.call.data == "subnormal":
            found |= _with_underflow(
                evaluation, [e for e in outputs if e.name not in summed], found
            )
    return found


def is_estimated(evaluation: Evaluation, output: Output) -> bool:
    """Whether its bound is that of a function: neither stated, nor proved for a sum."""
    polynomial = arithmetic_for_bounds(evaluation.call).polynomial
    summed = is_float(evaluation.dtype(output)) and output.name in polynomial
    listed = optional_function(evaluation.call.operator, "inexact_terms")
    return not (output.has_tolerance or summed or listed)


def least_bound(evaluation: Evaluation, output: Output, expected: np.ndarray) -> np.ndarray | None:
    """For some elements of a function's result: a bound that is never above their real one.

    It needs no further run of the golden. A sum has none, since its terms decide its bound.
    """
    if not is_estimated(evaluation, output):
        return None
    roundings, size = output.roundings + FUNCTION_ROUNDINGS, _size(expected)
    return _allowance(evaluation, output, size, roundings, FUNCTION_TERMS, 0.0, expected).bound


def _with_underflow(
    evaluation: Evaluation, functions: list[Output], found: dict[str, Allowance]
) -> dict[str, Allowance]:
    """Any result is allowed where the golden itself loses it if it is given float32.

    A product of two bfloat16 subnormals is 0 in every kernel, and a quotient may then show that.
    """
    specs = evaluation.resolved.tensors
    floats = {each.name for each in evaluation.resolved.inputs if is_float(specs[each.name].dtype)}
    least = min((float_format(specs[name].dtype).smallest_normal for name in floats), default=1)
    if not functions or least != ACCUMULATOR.smallest_normal:
        return {}

    def supply(tensor: Input, source: int) -> np.ndarray:
        values = evaluation.supply(tensor, source)
        return values.astype(np.float32) if tensor.name in floats else values

    widened = {}
    # A golden is promised float64, so it may refuse these.
    with contextlib.suppress(UsageError):
        narrow = evaluation.golden(supply)
        for name in (output.name for output in functions):
            own, expected = found[name], evaluation.expected[name]
            lost = (np.abs(expected) < ACCUMULATOR.largest) & ~(
                np.abs(narrow[name] - expected) <= own.bound
            )
            bound = np.where(lost, np.inf, own.bound)
            widened[name] = Allowance(own.magnitude, bound, own.unsettled | lost)
    return widened


def _stated(evaluation: Evaluation, output: Output) -> Allowance:
    magnitude = _size(evaluation.expected[output.name])
    bound = (output.atol or 0) + (output.rtol or 0) * magnitude
    return Allowance(magnitude, bound, np.zeros(magnitude.shape, bool))


def _of_sum(evaluation: Evaluation, output: Output, sums: np.ndarray, whole: bool) -> Allowance:
    call, expected = evaluation.call, evaluation.expected[output.name]
    terms = term_count(output, evaluation.resolved.sizes)
    roundings = rounding_count(output, evaluation.resolved.sizes, operand_count(call))
    magnitude = np.maximum(sums, _size(expected))
    # Matrix units flush what is subnormal in float32, in factors and in sums.
    may_flush = terms > 2 or arithmetic_for_bounds(call).degree > 1
    flushed = 2 * terms * ACCUMULATOR.smallest_normal if may_flush else 0
    allowance = _allowance(evaluation, output, magnitude, roundings, terms, flushed)
    if not whole:
        return allowance
    limit = float_format(evaluation.dtype(output)).exact_limit
    summable = (magnitude <= limit) & (expected == np.rint(expected))
    return Allowance(magnitude, np.where(summable, 0, allowance.bound), allowance.unsettled)


def _of_listed_terms(evaluation: Evaluation, outputs: list[Output]) -> dict[str, Allowance]:
    """Sums whose terms are exact up to their factors, such as a scaled product of integers."""
    call, found = evaluation.call, {}
    expected = {output.name: evaluation.expected[output.name] for output in outputs}
    listed = inexact_terms(call, golden_inputs(call, evaluation.supply), evaluation.rank, expected)
    for output in (each for each in outputs if each.name in listed):
        magnitude, count = listed[output.name]
        # Each input may cost a term one more operation in float32.
        steps = count + len(call.inputs)
        roundings = rounding_count(output, evaluation.resolved.sizes, 1)
        flushed = 2 * steps * ACCUMULATOR.smallest_normal
        with np.errstate(all="ignore"):
            found[output.name] = _allowance(
                evaluation, output, magnitude, roundings, steps, flushed
            )
    return found


def _of_function(
    evaluation: Evaluation, output: Output, sums: np.ndarray, sensitivity: np.ndarray | float
) -> Allowance:
    call = evaluation.call
    terms = term_count(output, evaluation.resolved.sizes)
    # Of an elementwise function such as exp, the value at |x| says little about the value at x.
    sums = sums if terms > 2 else np.minimum(sums, 1)
    magnitude = np.maximum(np.maximum(sums, sensitivity), _size(evaluation.expected[output.name]))
    roundings = (
        rounding_count(output, evaluation.resolved.sizes, operand_count(call)) + FUNCTION_ROUNDINGS
    )
    usual = _usual_size(evaluation, output)
    magnitude = np.maximum(magnitude, usual) if terms > 1 else magnitude
    terms += FUNCTION_TERMS
    extra = terms * (2 * ACCUMULATOR.smallest_normal + ACCUMULATOR.roundoff * usual)
    return _allowance(evaluation, output, magnitude, roundings, terms, extra)


def _usual_size(evaluation: Evaluation, output: Output) -> np.ndarray | float:
    """Floats from make_inputs cannot be varied, so terms of theirs may cancel unseen.

    The size of nearby elements, and of those inputs, then stands in for that of the terms.
    """
    made, specs = made_names(evaluation.call), evaluation.resolved.tensors
    floats = [each for each in evaluation.resolved.inputs if is_float(specs[each.name].dtype)]
    fixed = [evaluation.supply(each, evaluation.rank) for each in floats if each.name in made]
    sizes = np.atleast_1d(_size(evaluation.expected[output.name]))
    positive = all((values >= 0).all() for values in fixed)
    if not fixed or not sizes.size or (positive and len(fixed) < len(floats)):
        return 0.0
    in_row = sizes.max(axis=-1, keepdims=True)
    if sizes.shape[-1] >= FEW_ELEMENTS:
        return in_row
    means = [float(_size(values).mean()) for values in fixed if values.size] or [0.0]
    return np.maximum(in_row, max(2 * float(np.median(sizes)), min(math.prod(means), max(means))))


def _of_derived(evaluation: Evaluation, output: Output, carried: np.ndarray) -> Allowance:
    magnitude = _size(evaluation.expected[output.name]) + _size(carried)
    roundings = output.roundings + FUNCTION_ROUNDINGS
    inherited = _size(carried) + ACCUMULATOR.smallest_normal
    own = _allowance(evaluation, output, magnitude, roundings, FUNCTION_TERMS, inherited)
    # Inf stands for an infinite factor times a value that rounding may take to zero, or past it.
    return Allowance(magnitude, own.bound, own.unsettled | np.isinf(carried))


def _allowance(
    evaluation: Evaluation,
    output: Output,
    magnitude: np.ndarray,
    roundings: int,
    terms: int,
    extra: np.ndarray | float,
    expected: np.ndarray | None = None,
) -> Allowance:
    dtype = evaluation.dtype(output)
    expected = evaluation.expected[output.name] if expected is None else expected
    growth = (1 + ACCUMULATOR.roundoff) ** (terms + 2)
    if not is_float(dtype):
        before_last = (growth - 1) * magnitude + extra
        if DTYPES[dtype].bits <= 8:
            # The chip converts to these only from float16, so the value may be rounded to that.
            before_last += HALF.ulp(_size(expected)) / 2
            before_last += (output.roundings - 1) * HALF.roundoff * magnitude
        return Allowance(magnitude, 0.5 + before_last, np.zeros(magnitude.shape, bool))
    form = float_format(dtype)
    if dtype in FLOAT8_DTYPES:
        # No step is computed in 8 bits, unless the declaration says so.
        growth, roundings = growth * (1 + HALF.roundoff) ** roundings, output.roundings
    growth *= (1 + form.roundoff) ** (roundings - 1)
    before_last = (growth - 1) * magnitude + (roundings - 1) * form.smallest_subnormal + extra
    bound = before_last + form.ulp(_size(expected) + before_last) / 2
    unsettled = (roundings > 1) & np.isfinite(expected) & (growth * magnitude > form.largest)
    return Allowance(magnitude, bound, unsettled)


def _summed_magnitudes(evaluation: Evaluation) -> Arrays:
    signs = arithmetic_for_bounds(evaluation.call).signs

    def magnitudes(tensor: Input, source: int) -> np.ndarray:
        values = evaluation.supply(tensor, source)
        return values if tensor.name in made else signs.get(tensor.name, 1) * _size(values)

    made = made_names(evaluation.call)
    computed = [each.name for each in evaluation.resolved.judged if not each.moved]
    sums = evaluation.golden(magnitudes)
    return {name: _size(sums[name]) for name in computed}


def _sensitivities(evaluation: Evaluation, thorough: bool) -> Arrays:
    """By output, the sum over the inputs of how far it moves for a relative change in each."""

    def change(nudged: Input, ways: Ways, step: float) -> Arrays:
        def supply(tensor: Input, source: int) -> np.ndarray:
            values = evaluation.supply(tensor, source)
            if tensor.name != nudged.name:
                return values
            return values * (1 + step * ways(source, values.shape))

        moved = evaluation.golden(supply)
        return {name: _size(moved[name] - evaluation.expected[name]) / NUDGE for name in moved}

    def response(tensor: Input, choices: Iterable[Ways]) -> Arrays:
        most = {name: np.zeros_like(values) for name, values in evaluation.expected.items()}
        for ways in choices:
            up, down = change(tensor, ways, NUDGE), change(tensor, ways, -NUDGE)
            # The smaller side, since a step in the function is no rounding error.
            most = {name: np.maximum(most[name], np.minimum(up[name], down[name])) for name in most}
        return most

    totals = {name: np.zeros_like(values) for name, values in evaluation.expected.items()}
    made = made_names(evaluation.call)
    for tensor in (each for each in evaluation.call.inputs if each.name not in made):
        # A norm does not feel all of its input growing at once, so elements also go both ways.
        scattered = [_at_random, *(_opposing(evaluation, tensor) if thorough else ())]
        for moved in (response(tensor, [lambda source, shape: 1]), response(tensor, scattered)):
            totals = {name: totals[name] + moved[name] for name in totals}
    return totals


def _at_random(source: int, shape: Shape) -> np.ndarray:
    return np.random.RandomState(source).choice((-1, 1), shape)


def _opposing(evaluation: Evaluation, tensor: Input) -> Iterator[Ways]:
    """One for each bit of a rank or an index, so any two elements go opposite ways in some."""

    def by_rank(bit: int, source: int, shape: Shape) -> int:
        return 1 - 2 * (source >> bit & 1)

    def by_index(bit: int, source: int, shape: Shape) -> np.ndarray:
        return 1 - 2 * (np.arange(math.prod(shape)).reshape(shape) >> bit & 1)

    call = evaluation.call
    specs = (call.on(rank).tensors.get(tensor.name) for rank in call.distinct_ranks)
    elements = max((spec.elements for spec in specs if spec), default=0)
    for ways, count in ((by_rank, len(call.members)), (by_index, elements)):
        yield from (functools.partial(ways, bit) for bit in range(max(count - 1, 0).bit_length()))


def _carried(evaluation: Evaluation, found: dict[str, Allowance]) -> Arrays:
    call, expected = evaluation.call, evaluation.expected
    bounds = {name: found[name].bound if name in found else np.zeros(()) for name in expected}
    inputs = golden_inputs(call, evaluation.supply)
    return carried_errors(call, inputs, evaluation.rank, expected, bounds)


def _size(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), np.abs(values), 0.0)
