"""What kind of arithmetic an operator does, found by trying its golden on a few small inputs."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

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
    operator, ranks = call.operator, len(call.members)
    if operator.is_basic and not makes_inputs(operator):
        return arithmetic_of(operator, ranks)
    # Attributes such as a quantisation mode change what the operator computes.
    case = call.case
    kept = ("op", "dtype", "absent", "attributes", "params", "other_shape", "dtypes", "group_sizes")
    probing = functools.partial(Case, level="l0", **{name: getattr(case, name) for name in kept})
    # Such an operator may have preconditions on its sizes, which only its own shapes surely meet.
    scenarios = scenarios_of(operator, ranks) if operator.scenarios else []
    for shape in (ShapeMaker(operator, [ranks]).sample(), *(s.shape for s in scenarios if s.gate)):
        with contextlib.suppress(ShapeError):
            return _probe(operator, ranks, probing(shape=tuple(shape)))
    return _probe(operator, ranks, probing(shape=call.shape, uneven=case.uneven))


@functools.cache
def arithmetic_of(operator: Operator, ranks: int) -> Arithmetic:
    """With every input and the default attributes."""
    shape = ShapeMaker(operator, [ranks]).small()
    return _probe(
        operator, ranks, Case(op=operator.name, level="l0", shape=shape, dtype=operator.dtypes[0])
    )


def _is_float_on_some_rank(call: Call, tensor: Input) -> bool:
    specs = (call.on(rank).tensors.get(tensor.name) for rank in call.distinct_ranks)
    return any(spec and is_float(spec.dtype) for spec in specs)


@functools.lru_cache(maxsize=256)
def _probe(operator: Operator, ranks: int, case: Case) -> Arithmetic:
    probe = _Probe(Call(operator, case, tuple(range(ranks)), 0, case.shape, case.data))
    integers = probe.run(lambda _, values: values)
    computed = [output.name for output in probe.call.on(0).judged if not output.moved]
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

    def __init__(self, call: Call) -> None:
        self.call = call
        self._first: Arrays = {}
        random, made = np.random.RandomState(0), made_names(call)
        self._drawn: dict[str, dict[int, np.ndarray]] = {}
        for tensor in (each for each in call.inputs if each.name not in made):
            low, high = tensor.values or (-7, 7)
            self._drawn[tensor.name] = {
                rank: np.clip(random.choice([-7.0, -3, -2, 1, 3, 5, 6], spec.shape), low, high)
                for rank in range(len(call.members))
                if (spec := call.on(rank).tensors.get(tensor.name))
            }

    def run(self, change: Change) -> Arrays:
        def supply(tensor: Input, rank: int) -> np.ndarray:
            if tensor.name in self._drawn:
                return change(tensor.name, self._drawn[tensor.name][rank].copy())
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
        best: tuple[dict[str, int], list[str]] = (dict.fromkeys(self._drawn, 1), [])
        choices = itertools.product((1, -1), repeat=len(self._drawn))
        for choice in itertools.islice(choices, MOST_SIGN_CHOICES):
            if len(best[1]) == len(outputs):
                break
            signs = dict(zip(self._drawn, choice, strict=True))
            sums = self.run(functools.partial(_with_signs, signs))
            names = [n for n in outputs if (np.abs(sums[n]) >= np.abs(outputs[n])).all()]
            if len(names) > len(best[1]):
                best = (signs, names)
        return best


def _with_signs(signs: dict[str, int], name: str, values: np.ndarray) -> np.ndarray:
    return signs[name] * np.abs(values)
