"""What kind of arithmetic an operator does, found by trying its golden on a few small inputs."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from comm_ops.cases.by_rank import as_golden_sees, golden_inputs
from comm_ops.cases.calls import Call
from comm_ops.cases.case import Case
from comm_ops.cases.formats import is_float
from comm_ops.cases.golden import Arrays, run_golden
from comm_ops.cases.listed import scenarios_of
from comm_ops.cases.made_inputs import made_input, made_names, makes_inputs
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Input, Operator, Output
from comm_ops.declaration.shapes import RANKS, Sizes, parse_dim
from comm_ops.errors import ShapeError

MOST_SIGN_CHOICES = 32
ENOUGH_RESULTS = 32

Change = Callable[[str, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Arithmetic:
    polynomial: frozenset[str]
    """The computed outputs that are sums of products of the inputs."""
    degree: int
    """The most inputs that are multiplied in one term."""
    signs: dict[str, int]
    """By input. Given magnitudes with these signs, the golden adds up the terms' magnitudes."""
    unrounded: frozenset[str]
    """The integer outputs for which the golden gives fractions."""


def term_count(output: Output, sizes: Sizes) -> int:
    return parse_dim(output.terms).evaluate(sizes) * (sizes[RANKS] if output.reduced else 1)


def rounding_count(output: Output, sizes: Sizes, inputs: int) -> int:
    """How often a correct kernel may round to the output's dtype on the way to one element."""
    # One step for each input after the first, as an unfused sequence takes: x1 @ x2, then + bias.
    own = max(output.roundings, inputs - 1, 1)
    sums_ranks = output.reduced or RANKS in parse_dim(output.terms).symbols
    return own + (sizes[RANKS] - 1 if sums_ranks else 0)


def operand_count(call: Call) -> int:
    """The inputs that take part in the arithmetic, so not indices and masks from make_inputs."""
    made = made_names(call)
    return sum(
        tensor.name not in made or _is_float_on_some_rank(call, tensor) for tensor in call.inputs
    )


@functools.lru_cache(maxsize=16)
def arithmetic_in(call: Call) -> Arithmetic:
    """From one draw. It decides the seeded data, so stored cases depend on every answer."""
    return _probed(call, thorough=False)


@functools.lru_cache(maxsize=16)
def arithmetic_for_bounds(call: Call) -> Arithmetic:
    """With the call's attributes, and enough draws that a mean is not whole by chance."""
    quick, thorough = arithmetic_in(call), _probed(call, thorough=True)
    polynomial, unrounded = (
        quick.polynomial & thorough.polynomial,
        quick.unrounded | thorough.unrounded,
    )
    return Arithmetic(polynomial, quick.degree, thorough.signs, unrounded)


@functools.cache
def arithmetic_of(operator: Operator, ranks: int) -> Arithmetic:
    """With every input and the default attributes."""
    return _probe(operator, ranks, _small_case(operator, ranks), False)


@functools.cache
def _small_case(operator: Operator, ranks: int) -> Case:
    shape = ShapeMaker(operator, [ranks]).small()
    return Case(op=operator.name, level="l0", shape=shape, dtype=operator.dtypes[0])


def _probed(call: Call, thorough: bool) -> Arithmetic:
    operator, ranks, case = call.operator, len(call.members), call.case
    if operator.is_basic and not makes_inputs(operator):
        small = _small_case(operator, ranks)
        with contextlib.suppress(ShapeError):
            attributes = case.attributes if thorough else {}
            return _probe(operator, ranks, replace(small, attributes=attributes), thorough)
        return _probe(operator, ranks, small, thorough)
    # Attributes such as a quantisation mode change what the operator computes.
    kept = ("op", "dtype", "absent", "attributes", "params", "other_shape", "dtypes", "group_sizes")
    probing = functools.partial(Case, level="l0", **{name: getattr(case, name) for name in kept})
    # Such an operator may have preconditions on its sizes, which only its own shapes surely meet.
    scenarios = scenarios_of(operator, ranks) if operator.scenarios else []
    for shape in (ShapeMaker(operator, [ranks]).sample(), *(s.shape for s in scenarios if s.gate)):
        with contextlib.suppress(ShapeError):
            return _probe(operator, ranks, probing(shape=tuple(shape)), thorough)
    return _probe(operator, ranks, probing(shape=call.shape, uneven=case.uneven), thorough)


def _is_float_on_some_rank(call: Call, tensor: Input) -> bool:
    specs = (call.on(rank).tensors.get(tensor.name) for rank in call.distinct_ranks)
    return any(spec and is_float(spec.dtype) for spec in specs)


@functools.lru_cache(maxsize=256)
def _probe(operator: Operator, ranks: int, case: Case, thorough: bool) -> Arithmetic:
    call = Call(operator, case, tuple(range(ranks)), 0, case.shape, case.data)
    computed = [output.name for output in call.on(0).judged if not output.moved]
    fewest = min((call.on(0).tensors[name].elements for name in computed), default=ENOUGH_RESULTS)
    draws = -(-ENOUGH_RESULTS // max(fewest, 1))
    if thorough and draws == 1:
        return _probe(operator, ranks, case, False)
    probe = _Probe(call, draws if thorough else 1)
    integers = probe.run(lambda _, values: values)
    whole = [name for name in computed if (integers[name] == np.rint(integers[name])).all()]
    signs, polynomial = probe.dominating_signs({name: integers[name] for name in whole})
    small, large = (probe.run(probe.constants(signs, size)) for size in (2.0**20, 2.0**21))
    growth = [
        np.abs(large[name]).max(initial=1) / np.abs(small[name]).max(initial=1)
        for name in polynomial
    ]
    degree = max([1, *(round(math.log2(each)) for each in growth if math.isfinite(each))])
    return Arithmetic(frozenset(polynomial), degree, signs, probe.unrounded(computed))


class _Probe:
    """Inputs from make_inputs keep their values throughout."""

    def __init__(self, call: Call, draws: int) -> None:
        self.call = call
        self._first: Arrays = {}
        random, made = np.random.RandomState(0), made_names(call)
        self._varied = [each for each in call.inputs if each.name not in made]
        self._draws = [
            {tensor.name: self._draw(tensor, random) for tensor in self._varied}
            for _ in range(draws)
        ]

    def _draw(self, tensor: Input, random: np.random.RandomState) -> dict[int, np.ndarray]:
        low, high = tensor.values or (-7, 7)
        return {
            rank: np.clip(random.choice([-7.0, -3, -2, 1, 3, 5, 6], spec.shape), low, high)
            for rank in range(len(self.call.members))
            if (spec := self.call.on(rank).tensors.get(tensor.name))
        }

    def run(self, change: Change) -> Arrays:
        """By output, the results of all draws."""
        results = [self._run(change, drawn) for drawn in self._draws]
        return {name: np.stack([each[name] for each in results]) for name in results[0]}

    def _run(self, change: Change, drawn: dict[str, dict[int, np.ndarray]]) -> Arrays:
        def supply(tensor: Input, rank: int) -> np.ndarray:
            if tensor.name in drawn:
                return change(tensor.name, drawn[tensor.name][rank].copy())
            made = made_input(self.call, tensor, rank)
            shape = self.call.on(rank).tensors[tensor.name].shape
            return np.ones(shape) if made is None else as_golden_sees(made)

        inputs = golden_inputs(self.call, supply)
        results = run_golden(self.call, inputs, 0, self.call.sizes, self._first).values
        self._first = self._first or results
        return results

    def unrounded(self, outputs: list[str]) -> frozenset[str]:
        specs = self.call.on(0).tensors
        integers = [name for name in outputs if not is_float(specs[name].dtype)]
        floats = {t.name: t for t in self.call.inputs if _is_float_on_some_rank(self.call, t)}

        def with_fractions(name: str, values: np.ndarray) -> np.ndarray:
            if name not in floats:
                return values
            return np.clip(values * math.sqrt(0.5), *(floats[name].values or (-7, 7)))

        results = self.run(with_fractions) if integers else {}
        return frozenset(n for n in integers if (np.abs(np.modf(results[n])[0]) > 0).any())

    def constants(self, signs: dict[str, int], size: float) -> Change:
        """Every value is `size`, but for inputs that are defined only within a range."""
        limited = {tensor.name for tensor in self.call.inputs if tensor.values}
        return lambda name, values: (
            values if name in limited else np.full_like(values, signs[name] * size)
        )

    def dominating_signs(self, outputs: Arrays) -> tuple[dict[str, int], list[str]]:
        """The signs under which most of `outputs` cannot cancel, and those outputs."""
        varied = [tensor.name for tensor in self._varied]
        best: tuple[dict[str, int], list[str]] = (dict.fromkeys(varied, 1), [])
        choices = itertools.product((1, -1), repeat=len(varied))
        for choice in itertools.islice(choices, MOST_SIGN_CHOICES):
            if len(best[1]) == len(outputs):
                break
            signs = dict(zip(varied, choice, strict=True))
            sums = self.run(functools.partial(_with_signs, signs))
            names = [n for n in outputs if (np.abs(sums[n]) >= np.abs(outputs[n])).all()]
            if len(names) > len(best[1]):
                best = (signs, names)
        return best


def _with_signs(signs: dict[str, int], name: str, values: np.ndarray) -> np.ndarray:
    return signs[name] * np.abs(values)
