"""Kernels that round to nearest, however often and wherever, are never said to round one way."""

import functools
import itertools

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.rounding import cast, ties_away
from support.toy_operators import declare

from comm_ops.cases.formats import rounded
from comm_ops.checking.rounding_direction import rounding_bias

DECLARATION = (
    'inputs=(Input("x", "M, K"), Input("w", "K, N")), attributes=(Attribute("c", 0.3),), '
    'outputs=(Output("y", "M, N", terms="K"{}),), shape="M, K, N", sample=(4, 16, 8)'
)
ROW = "-1, keepdims=True"
# r() rounds in the kernel and does nothing in the golden. p is x @ w, scaled to about 1.
KERNELS = {
    "narrow_accumulator": "reduce(lambda s, k: r(s + r(x[:, k, None] * w[k])), range(len(w)), 0)",
    "two_halves": "r(x[:, ::2] @ w[::2]) + r(x[:, 1::2] @ w[1::2])",
    "product_of_sums": "r(x[:, :2] @ w[:2]) * r(x[:, 2:] @ w[2:])",
    "factor_of_a_row": "r(x[:, 1:] @ w[1:]) * x[:, :1]",
    "whole_factor": "r(x[:, :2] @ w[:2]) * 255",
    "whole_addend": "r(x @ w) * 16 + 101",
    "elementwise_factor": "w[0] * c + 0 * p",
    "elementwise_rounded_factor": "w[0] * r(c) + 0 * p",
    "elementwise_addend": "w[0] + r(c) + 0 * p",
    "scaled_before": "r(x * r(c)) @ w",
    "scaled_after": "r(p) * r(c)",
    "shifted": "r(p) + r(c)",
    "scaled_and_shifted": "r(r(p) * r(c)) + r(c / 7)",
    "tanh": "3 * r(np.tanh(r(r(p) * r(c / 3))))",
    "gated": "r(r(p) / r(1 + r(np.exp(r(-r(c) * r(p)))))) * r(p[:, ::-1])",
    "rms_norm": f"r(r(p) * r(1 / r(np.sqrt(r(r(p * p).mean({ROW})) + 1e-6)))) * w[0]",
    "layer_norm": f"r(r(p) - r(p.mean({ROW}))) * r(1 / (p.std({ROW}) + 1e-6))",
    "attention": f"r(r(np.exp(r(x * r(c)))) / r(np.exp(x * c).sum({ROW}))) @ w",
    "quantiser": f"r(p * r(127 / np.abs(p).max({ROW})))",
    "saturating_quantiser": "r(r(p) * r(100 * c))",
}
SHAPES = ((12, 16, 24), (1, 16, 4096), (3, 16, 1024), (64, 16, 64), (2048, 16, 2))


def through_float16(values, dtype):
    return cast(cast(values, "float16"), dtype)


ROUNDINGS = (cast, functools.partial(cast, rounding=ties_away), through_float16)


def source(expression):
    return f"(lambda p: {expression})(x @ w / (8 * len(w) ** 0.5))"


def declared(folder, name):
    names = "x=x[rank], w=w[rank], r=lambda v: v, reduce=__import__('functools').reduce"
    declaration = DECLARATION.format(', dtype="int8"' * name.endswith("quantiser"))
    result = f"(lambda {names}: {source(KERNELS[name])})()"
    return declare(folder, name, declaration, "x, w, c=0.3", result)


def biases(operator, seeds, last=None):
    """For each call, what its output is accused of. `last` replaces the last rounding."""
    for seed, shape, dtype in itertools.product(seeds, SHAPES, ("float16", "bfloat16")):
        c = float(np.random.RandomState([seed, *shape]).uniform(0.2, 1.5))
        call = make_call(operator, shape, dtype, ranks=1, seed=seed, attributes={"c": c})
        reference, (output,) = whole_reference(call), call.on(0).outputs
        given = {name: values.astype(np.float32) for name, values in inputs_of(call, 0).items()}
        for rounding in ROUNDINGS:
            r = functools.partial(rounding, dtype=dtype)
            names = {"np": np, "reduce": functools.reduce, "r": r, "c": c, **given}
            y = eval(source(KERNELS[operator.name]), names)
            if reference.is_unrounded(output):
                y = np.clip((last or ties_away)(y), -128, 127)
            else:
                y = cast(y, dtype, last) if last else r(y)
            bias = rounding_bias(reference, output, rounded(y, reference.dtype(output)))
            yield (seed, shape, dtype, rounding, bias)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("seeds", [[2], pytest.param(range(30), marks=pytest.mark.soak)])
def test_no_right_kernel_is_accused(tmp_path, name, seeds):
    assert [each for each in biases(declared(tmp_path, name), seeds) if each[-1]] == []


@pytest.mark.parametrize("name", ["two_halves", "elementwise_factor"])
def test_the_same_calls_do_show_a_truncation(tmp_path, name):
    found = [each[-1] for each in biases(declared(tmp_path, name), [0], np.trunc)]
    assert {each.direction.key for each in found if each} == {"truncated"}
