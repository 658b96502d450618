"""The element-wise high-level calls against numpy, with the least scratch that the host names."""

import math

import numpy as np
import pytest
from support.high_level_bench import FLOATS, assert_close, normal, plan, run

COUNT = 500


def logistic(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def parabolic_gelu(x):
    return x * (
        np.sign(x) * (0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2) + 0.5
    )


def exp_of_two_terms(x):
    return np.exp(np.floor(x)) * (1 + x % 1 + (x % 1) ** 2 / 2)


lgamma = np.vectorize(math.lgamma)
ANY, UNIT, POSITIVE, ABOVE_ONE = (-3, 3), (-0.95, 0.95), (0.1, 5), (1.1, 9)
OF_ONE = {
    "Acos": (np.arccos, UNIT),
    "Acosh": (np.arccosh, ABOVE_ONE),
    "Asin": (np.arcsin, UNIT),
    "Asinh": (np.arcsinh, ANY),
    "Atan": (np.arctan, ANY),
    "Atanh": (np.arctanh, UNIT),
    "Ceil": (np.ceil, ANY),
    "ClampMin": (lambda x: np.maximum(x, 0.5), ANY),
    "Cos": (np.cos, ANY),
    "Cosh": (np.cosh, ANY),
    "Cube": (lambda x: x**3, ANY),
    "Digamma": (lambda x: (lgamma(x + 1e-6) - lgamma(x - 1e-6)) / 2e-6, (-0.9, -0.1)),
    "Erf": (np.vectorize(math.erf), ANY),
    "Erfc": (np.vectorize(math.erfc), ANY),
    "Exp": (np.exp, ANY),
    "ExpOfTwoTerms": (exp_of_two_terms, ANY),
    "FasterGelu": (lambda x: x * logistic(1.702 * x), ANY),
    "FasterGeluV2": (parabolic_gelu, ANY),
    "Floor": (np.floor, ANY),
    "Frac": (lambda x: np.modf(x)[0], ANY),
    "Gelu": (gelu, ANY),
    "Lgamma": (lgamma, POSITIVE),
    "Log": (np.log, POSITIVE),
    "Log10": (np.log10, POSITIVE),
    "Log2": (np.log2, POSITIVE),
    "PowerOfThree": (lambda x: 3**x, ANY),
    "Round": (np.rint, ANY),
    "Sigmoid": (logistic, ANY),
    "Sign": (np.sign, ANY),
    "Sin": (np.sin, ANY),
    "Sinh": (np.sinh, ANY),
    "Swish": (lambda x: x * logistic(1.5 * x), ANY),
    "Tan": (np.tan, UNIT),
    "Tanh": (np.tanh, ANY),
    "Trunc": (np.trunc, ANY),
}
OF_TWO = {
    "Fmod": np.fmod,
    "GeGLU": lambda a, b: a * gelu(b),
    "Power": np.power,
    "ReGlu": lambda a, b: a * np.maximum(b, 0),
    "SwiGLU": lambda a, b: a * b * logistic(1.5 * b),
}
SIZED_AS = {
    "ClampMin": "Clamp",
    "ExpOfTwoTerms": "Log",
    "FasterGelu": "Gelu",
    "FasterGeluV2": "Gelu",
    "PowerOfThree": "Cube",
    "Swish": "Log",
}


def uniform(dtype, limits):
    return np.random.default_rng(3).uniform(*limits, COUNT).astype(dtype)


def result_of(name, kind, slots):
    dtype = FLOATS[kind]
    least = plan(SIZED_AS.get(name, name), [COUNT], dtype().itemsize).least
    result = run(f"elementary.{name}_{kind}", slots, COUNT, scratch=least).slot(0, dtype, COUNT + 8)
    assert not result[COUNT:].any()
    return result[:COUNT]


@pytest.mark.parametrize("kind", FLOATS)
def test_functions_of_one_tensor(kind):
    for name, (function, limits) in OF_ONE.items():
        x = uniform(FLOATS[kind], limits)
        print(name)
        assert_close(result_of(name, kind, {1: x}), function(x.astype(np.float64)))


@pytest.mark.parametrize("kind", FLOATS)
def test_functions_of_two_tensors(kind):
    a, b = uniform(FLOATS[kind], POSITIVE), normal(FLOATS[kind], COUNT)
    wide = a.astype(np.float64), b.astype(np.float64)
    for name, function in OF_TWO.items():
        print(name)
        assert_close(result_of(name, kind, {1: a, 2: b}), function(*wide))
    assert_close(result_of("Axpy", kind, {0: b, 1: a}), 3 * wide[0] + wide[1])


def test_integers_are_exact():
    bases, exponents = np.arange(-9, 10, dtype=np.int32), np.arange(19, dtype=np.int32) % 10
    result = run("elementary.whole_powers", {1: bases, 2: exponents}, 19)
    np.testing.assert_array_equal(result.slot(0, np.int32, 19), bases**exponents)
    np.testing.assert_array_equal(result.slot(3, np.int32, 19), 3**exponents)

    a, b = normal(np.int16, 2, 100, scale=300)
    result = run("elementary.xors", {1: a, 2: b}, 100)
    np.testing.assert_array_equal(result.slot(0, np.int16, 100), a ^ b)
    assert result.slot(3, np.int16, 1) == (a ^ b).sum()


@pytest.mark.parametrize(
    ("name", "type_size", "most", "least"),
    [
        ("Tanh", 2, 8000, 1024),
        ("Erf", 4, 12000, 768),
        ("Acosh", 2, 4000, 512),
        ("Floor", 4, 0, 0),
        ("Exp", 2, 16000, 1024),
        ("Power", 2, 28256, 2048),
        ("Cube", 4, 20256, 1536),
        ("Gelu", 2, 12000, 768),
        ("ReGlu", 4, 256, 256),
    ],
)
def test_sizes_are_those_of_cann(name, type_size, most, least):
    sizes = plan(name, [10, 100], type_size)
    assert (sizes.most, sizes.least) == (most, least)
