"""What kind of arithmetic an operator does, found by trying its golden on a few small inputs."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.golden import Arrays, run_golden
from comm_ops.cases.shapes import ShapeMaker
from comm_ops.declaration import Operator, Output
from comm_ops.declaration.shapes import RANKS, Sizes, parse_dim

MOST_SIGN_CHOICES = 32


@dataclass(frozen=True)
class Arithmetic:
    polynomial: frozenset[str]
    """The computed outputs that are sums of products of the inputs."""
    degree: int
    """The most inputs that are multiplied in one term."""
    signs: dict[str, int]
    """By input. Given magnitudes with these signs, the golden adds up the terms' magnitudes."""


def term_count(output: Output, sizes: Sizes) -> int:
    return parse_dim(output.terms).evaluate(sizes) * (sizes[RANKS] if output.reduced else 1)


def rounding_count(output: Output, sizes: Sizes, inputs: int) -> int:
    """How often a correct kernel may round to the output's dtype on the way to one element."""
    # One step for each input after the first, as an unfused sequence takes: x1 @ x2, then + bias.
    own = max(output.roundings, inputs - 1, 1)
    sums_ranks = output.reduced or RANKS in parse_dim(output.terms).symbols
    return own + (sizes[RANKS] - 1 if sums_ranks else 0)


@functools.cache
def arithmetic_of(operator: Operator, ranks: int) -> Arithmetic:
    probe = _Probe(operator, ranks)
    integers = probe.run(probe.inputs)
    computed = [output.name for output in operator.outputs if not output.moved]
    whole = [name for name in computed if (integers[name] == np.rint(integers[name])).all()]
    signs, polynomial = probe.dominating_signs({name: integers[name] for name in whole})
    small, large = (probe.run(probe.constants(signs, size)) for size in (2.0**20, 2.0**21))
    growth = [
        np.abs(large[name]).max(initial=1) / np.abs(small[name]).max(initial=1)
        for name in polynomial
    ]
    degree = max([1, *(round(math.log2(each)) for each in growth if math.isfinite(each))])
    return Arithmetic(frozenset(polynomial), degree, signs)


class _Probe:
    def __init__(self, operator: Operator, ranks: int) -> None:
        self._operator = operator
        self._sizes = operator.sizes_of(ShapeMaker(operator, [ranks]).small(), ranks)
        random = np.random.RandomState(0)
        self.inputs: dict[str, list[np.ndarray]] = {}
        for tensor in operator.inputs:
            shape = tensor.rule.shape(self._sizes)
            low, high = tensor.values or (-7, 7)
            draws = [random.choice([-7.0, -3, -2, 1, 3, 5, 6], shape) for _ in range(ranks)]
            self.inputs[tensor.name] = [np.clip(each, low, high) for each in draws]

    def run(self, inputs: dict[str, list[np.ndarray]]) -> Arrays:
        defaults = {each.name: each.default for each in self._operator.attributes}
        return run_golden(self._operator, inputs, 0, defaults, self._sizes)

    def constants(self, signs: dict[str, int], size: float) -> dict[str, list[np.ndarray]]:
        """Every value is `size`, but for inputs that are defined only within a range."""
        limited = {tensor.name for tensor in self._operator.inputs if tensor.values}
        return {
            name: arrays
            if name in limited
            else [np.full_like(a, signs[name] * size) for a in arrays]
            for name, arrays in self.inputs.items()
        }

    def dominating_signs(self, outputs: Arrays) -> tuple[dict[str, int], list[str]]:
        """The signs under which most of `outputs` cannot cancel, and those outputs."""
        best: tuple[dict[str, int], list[str]] = (dict.fromkeys(self.inputs, 1), [])
        choices = itertools.product((1, -1), repeat=len(self.inputs))
        for choice in itertools.islice(choices, MOST_SIGN_CHOICES):
            if len(best[1]) == len(outputs):
                break
            signs = dict(zip(self.inputs, choice, strict=True))
            sums = self.run({n: [signs[n] * np.abs(a) for a in self.inputs[n]] for n in signs})
            names = [n for n in outputs if (np.abs(sums[n]) >= np.abs(outputs[n])).all()]
            if len(names) > len(best[1]):
                best = (signs, names)
        return best
