"""Goldens and results that could mislead the checker, either way."""

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.rounding import cast
from support.toy_operators import UNARY, declare

from comm_ops.cases.arithmetic import arithmetic_for_bounds, arithmetic_in
from comm_ops.cases.formats import bits, rounded
from comm_ops.checking.compare import Coverage, compare_outputs
from comm_ops.checking.standards import Standard

BINARY = UNARY.replace("inputs=(", 'inputs=(Input("z", "N..."), ')
TO_ONE = 'outputs=(Output("y", "1", terms="N"),), sample=(6,)'


def compare(call, y, standard="default", **keywords):
    return compare_outputs(call, 0, {"y": y}, Standard(standard), **keywords)


def test_a_mean_is_not_taken_for_a_sum_of_products_by_chance(tmp_path):
    quick = []
    for count in range(2, 8):
        declaration = f'inputs=(Input("x", "N"),), {TO_ONE}'
        result = f"x[rank].sum(keepdims=True) / {count}"
        call = make_call(declare(tmp_path, f"mean{count}", declaration, "x", result), (6,), ranks=1)
        assert not arithmetic_for_bounds(call).polynomial
        quick.append(arithmetic_in(call).polynomial)
    assert any(quick), "the data of stored cases depends on the first draw alone"


@pytest.mark.parametrize("alpha", [0.3, -2.0])
def test_the_bound_follows_the_attributes_of_the_call(tmp_path, alpha):
    declaration = f'{BINARY}, attributes=(Attribute("alpha", 1.0),)'
    operator = declare(tmp_path, "axpy", declaration, "z, x, alpha=1", "z[rank] + alpha * x[rank]")
    for dtype in ("float32", "float16"):
        for data in ("uniform", "exact"):
            call = make_call(operator, (20000,), dtype, data, 1, attributes={"alpha": alpha})
            z, x = (each.astype(np.float32) for each in inputs_of(call, 0).values())
            assert compare(call, (z + np.float32(alpha) * x).astype(dtype)) == []
            assert compare(call, (z + np.float32(alpha * 1.02) * x).astype(dtype)) != []


@pytest.mark.parametrize("shape", [(2,), (64, 256)])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_elements_of_one_input_may_cancel_in_a_function(tmp_path, shape, dtype):
    operator = declare(tmp_path, "toy", UNARY, "x", "(x[rank] - x[rank][::-1]) * 0.9")
    for seed in range(60 if len(shape) == 1 else 1):
        call = make_call(operator, shape, dtype, ranks=1, seed=seed)
        x = cast(inputs_of(call, 0)["x"].astype(np.float32) * np.float32(0.9), dtype)
        assert compare(call, rounded(x - x[::-1], dtype)) == []
        y = x - x[::-1]
        y.flat[0] += 0.5
        assert [each.count for each in compare(call, rounded(y, dtype))] == [1]


def test_a_product_of_subnormals_may_vanish_before_it_is_scaled_up(tmp_path):
    declaration = BINARY.replace('"y", "N..."', '"y", "N...", dtype="int8"')
    result = "127 * z[rank] * x[rank] / np.abs(z[rank] * x[rank] / 3).max() / 3"
    operator = declare(tmp_path, "quantise", declaration, "z, x", result)
    zeros = np.zeros(500, np.int8)
    assert compare(make_call(operator, (500,), "bfloat16", "subnormal", 1), zeros) == []
    # float32 holds the products of float16's subnormals, and of any ordinary data.
    assert compare(make_call(operator, (500,), "float16", "subnormal", 1), zeros) != []
    assert compare(make_call(operator, (500,), "bfloat16", "small", 1), zeros) != []


def test_subnormals_that_float32_can_handle_are_still_judged(tmp_path):
    operator = declare(tmp_path, "quotient", BINARY, "z, x", "z[rank] / x[rank]")
    call = make_call(operator, (500,), "bfloat16", "subnormal", 1)
    right = rounded(whole_reference(call).expected["y"], "bfloat16")
    assert compare(call, right) == []
    assert compare(call, np.where(np.isfinite(right), np.zeros_like(right), right)) != []


@pytest.mark.parametrize(
    ("data", "nan", "says", "omits"),
    [("inf", 0x7E00, "Inf * 0", "never written"), ("uniform", 0xFFB5, "never written", "Inf")],
)
def test_a_stray_nan_is_put_down_to_its_origin(tmp_path, data, nan, says, omits):
    operator = declare(tmp_path, "relu", UNARY, "x", "np.maximum(x[rank], 0)")
    call = make_call(operator, (500,), data=data, ranks=1)
    x = inputs_of(call, 0)["x"]
    y = np.maximum(x, 0)
    bits(y)[x < -4] = nan
    (found,) = compare(call, y)
    assert found.patterns == ["stray_nan"]
    assert says in found.diagnosis and omits not in found.diagnosis


def test_either_nan_of_an_8_bit_float_is_right(tmp_path):
    declaration = UNARY.replace('"y", "N..."', '"y", "N...", dtype="float8_e4m3fn"')
    call = make_call(declare(tmp_path, "toy", declaration, "x", "x[rank] / 3"), (99,), data="nan")
    y = rounded(whole_reference(call).expected["y"], "float8_e4m3fn")
    for nan in (0x7F, 0xFF):
        bits(y)[np.isnan(y)] = nan
        assert np.isnan(y).any() and compare(call, y) == []


@pytest.mark.parametrize(("result", "judged"), [("x[rank] - 9", set()), ("x[rank]", {"y"})])
def test_a_golden_that_is_nan_throughout_judges_nothing(tmp_path, result, judged):
    call = make_call(declare(tmp_path, "toy", UNARY, "x", f"np.log({result})"), (99,), ranks=1)
    coverage = Coverage()
    compare(call, np.full(99, np.nan, np.float16), coverage=coverage)
    assert coverage.judged == judged


@pytest.mark.parametrize("mistake", [lambda y: 2 * y, lambda y: y * np.float16(np.nan)])
def test_dual_does_not_excuse_a_mistake_that_the_unfused_form_shares(tmp_path, mistake):
    call = make_call(declare(tmp_path, "toy", UNARY, "x", "x[rank] / 3"), (500,), ranks=1)
    right = rounded(whole_reference(call).expected["y"], "float16")
    assert compare(call, right, "dual", baseline={"y": mistake(right)}) == []
    assert compare(call, mistake(right), "dual", baseline={"y": mistake(right)}) != []


def test_a_golden_finds_a_tensor_list_by_its_name(tmp_path):
    declaration = 'inputs=(Input("x", "N", count=2),), outputs=(Output("y", "N"),), sample=(6,)'
    facts = '(dtypes["x"], shapes["x"], dtypes["x[1]"]) == ("float16", [(6,), (6,)], "float16")'
    operator = declare(tmp_path, "toy", declaration, "x, dtypes, shapes", f"np.full(6, {facts})")
    assert whole_reference(make_call(operator, (6,), ranks=1)).expected["y"].all()
