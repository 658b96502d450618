"""How far from the golden a correct kernel may be. docs/precision.md derives it."""

from dataclasses import dataclass

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_of, rounding_count, term_count
from comm_ops.cases.formats import float_format
from comm_ops.cases.golden import Arrays, carried_errors
from comm_ops.checking.evaluation import Evaluation
from comm_ops.declaration import Input, Output

ACCUMULATOR = float_format("float32")
# Functions such as exp and rsqrt are approximations, several steps long.
FUNCTION_ROUNDINGS = 3
FUNCTION_TERMS = 32
NUDGE = 2.0**-24


@dataclass(frozen=True)
class Allowance:
    magnitude: np.ndarray
    """The sum of the terms' magnitudes, which every partial sum stays under."""
    bound: np.ndarray
    unsettled: np.ndarray
    """Where rounding may decide between a number, either infinity and NaN."""


def allowances(evaluation: Evaluation, whole_inputs: bool) -> dict[str, Allowance]:
    """For each output that is not exact. `whole_inputs` says that all inputs hold integers."""
    call = evaluation.call
    polynomial = arithmetic_of(call.operator, len(call.members)).polynomial
    outputs = [output for output in call.operator.outputs if not evaluation.is_exact(output)]
    sums = _summed_magnitudes(evaluation)
    with np.errstate(all="ignore"):
        found = {
            output.name: _of_sum(evaluation, output, sums[output.name], whole_inputs)
            if output.name in polynomial
            else _of_function(evaluation, output, sums[output.name], 0.0)
            for output in outputs
        }
        carried = _carried(evaluation, found)
        functions = [each for each in outputs if each.name not in {*polynomial, *carried}]
        sensitivities = _sensitivities(evaluation) if functions else {}
        for output in outputs:
            name = output.name
            if name in carried:
                found[name] = _of_derived(evaluation, output, carried[name])
            elif output in functions:
                found[name] = _of_function(evaluation, output, sums[name], sensitivities[name])
    return found


def _of_sum(evaluation: Evaluation, output: Output, sums: np.ndarray, whole: bool) -> Allowance:
    call, expected = evaluation.call, evaluation.expected[output.name]
    terms = term_count(output, call.sizes)
    roundings = rounding_count(output, call.sizes, len(call.inputs))
    magnitude = np.maximum(sums, _size(expected))
    # Matrix units flush what is subnormal in float32, in factors and in sums.
    may_flush = terms > 2 or arithmetic_of(call.operator, len(call.members)).degree > 1
    flushed = 2 * terms * ACCUMULATOR.smallest_normal if may_flush else 0
    allowance = _allowance(evaluation, output, magnitude, roundings, terms, flushed)
    if not whole:
        return allowance
    limit = float_format(evaluation.dtype(output)).exact_limit
    summable = (magnitude <= limit) & (expected == np.rint(expected))
    return Allowance(magnitude, np.where(summable, 0, allowance.bound), allowance.unsettled)


def _of_function(
    evaluation: Evaluation, output: Output, sums: np.ndarray, sensitivity: np.ndarray | float
) -> Allowance:
    call = evaluation.call
    terms = term_count(output, call.sizes)
    # Of an elementwise function such as exp, the value at |x| says little about the value at x.
    sums = sums if terms > 2 else np.minimum(sums, 1)
    magnitude = np.maximum(np.maximum(sums, sensitivity), _size(evaluation.expected[output.name]))
    roundings = rounding_count(output, call.sizes, len(call.inputs)) + FUNCTION_ROUNDINGS
    terms += FUNCTION_TERMS
    flushed = 2 * terms * ACCUMULATOR.smallest_normal
    return _allowance(evaluation, output, magnitude, roundings, terms, flushed)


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
) -> Allowance:
    form, expected = float_format(evaluation.dtype(output)), evaluation.expected[output.name]
    growth = (1 + form.roundoff) ** (roundings - 1) * (1 + ACCUMULATOR.roundoff) ** (terms + 2)
    before_last = (growth - 1) * magnitude + (roundings - 1) * form.smallest_subnormal + extra
    bound = before_last + form.ulp(_size(expected) + before_last) / 2
    unsettled = (roundings > 1) & np.isfinite(expected) & (growth * magnitude > form.largest)
    return Allowance(magnitude, bound, unsettled)


def _summed_magnitudes(evaluation: Evaluation) -> Arrays:
    signs = arithmetic_of(evaluation.call.operator, len(evaluation.call.members)).signs

    def magnitudes(tensor: Input, source: int) -> np.ndarray:
        values = _size(evaluation.supply(tensor, source))
        return values if signs[tensor.name] > 0 else -values

    computed = [each.name for each in evaluation.call.operator.outputs if not each.moved]
    sums = evaluation.golden(magnitudes)
    return {name: _size(sums[name]) for name in computed}


def _sensitivities(evaluation: Evaluation) -> Arrays:
    """By output, the sum over the inputs of how far it moves for a relative change in each."""

    def change(nudged: Input, step: float, scattered: bool) -> Arrays:
        def supply(tensor: Input, source: int) -> np.ndarray:
            values = evaluation.supply(tensor, source)
            if tensor is not nudged:
                return values
            # A norm does not feel all of its input growing at once, so elements also go both ways.
            ways = np.random.RandomState(source).choice((-1, 1), values.shape) if scattered else 1
            return values * (1 + step * ways)

        moved = evaluation.golden(supply)
        return {name: _size(moved[name] - evaluation.expected[name]) / NUDGE for name in moved}

    totals = {name: np.zeros_like(values) for name, values in evaluation.expected.items()}
    for tensor in evaluation.call.inputs:
        for scattered in (False, True):
            up, down = change(tensor, NUDGE, scattered), change(tensor, -NUDGE, scattered)
            for name in totals:
                # The smaller side, since a step in the function is no rounding error.
                totals[name] += np.minimum(up[name], down[name])
    return totals


def _carried(evaluation: Evaluation, found: dict[str, Allowance]) -> Arrays:
    call, expected = evaluation.call, evaluation.expected
    bounds = {name: found[name].bound if name in found else np.zeros(()) for name in expected}
    inputs = evaluation.inputs(evaluation.supply)
    return carried_errors(call.operator, inputs, evaluation.rank, call.attributes, expected, bounds)


def _size(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), np.abs(values), 0.0)
