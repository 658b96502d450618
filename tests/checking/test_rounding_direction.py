"""Results that are rounded one way fail, and their twins that round to nearest pass."""

import dataclasses
import functools

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.rounding import cast, ties_away
from support.toy_operators import UNARY, declare

from comm_ops.cases.formats import float_format, rounded
from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard

each_dtype = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
ROUNDINGS = {
    "truncated": np.trunc,
    "floored": np.floor,
    "ceiled": np.ceil,
    "rounded_away": lambda steps: np.sign(steps) * np.ceil(np.abs(steps)),
}
ROWS = 'inputs=(Input("x", "M, N"),), outputs=(Output("y", "{}", terms="N"),), sample=(24, 256)'


def floats(call, rank=0):
    return {name: values.astype(np.float32) for name, values in inputs_of(call, rank).items()}


def patterns(call, **outputs):
    stored = {name: rounded(values, call.case.dtype) for name, values in outputs.items()}
    return [each.patterns for each in compare_outputs(call, 0, stored, Standard())]


def seeded(call, seed):
    return dataclasses.replace(call, case=dataclasses.replace(call.case, seed=seed))


@each_dtype
@pytest.mark.parametrize(
    ("declaration", "shape", "expression"),
    [
        (UNARY, (240, 256), "np.exp(x)"),
        (UNARY, (240, 256), "1 / (1 + np.exp(-x))"),
        (UNARY, (240, 256), "x * (1 + np.tanh(0.8 * x + 0.036 * x**3)) / 2"),
        (ROWS.format("M"), (300, 64), "x.mean(-1) / 3"),
        (ROWS.format("M, N"), (24, 256), "np.exp(x) / np.exp(x).sum(-1, keepdims=True)"),
    ],
)
def test_a_function_that_is_truncated(tmp_path, dtype, declaration, shape, expression):
    operator = declare(tmp_path, "toy", declaration, "x", f"(lambda x: {expression})(x[rank])")
    call = make_call(operator, shape, dtype, ranks=1)
    y = eval(expression, {"np": np, **floats(call)})
    assert patterns(call, y=cast(y, dtype)) == []
    assert patterns(call, y=cast(y, dtype, np.trunc)) == [["truncated"]]


@each_dtype
@pytest.mark.parametrize("name", ROUNDINGS)
def test_each_direction_is_named_within_the_bound_and_beyond_it(dtype, name):
    call = make_call("matmul_all_reduce", (24, 256, 40), dtype, absent=("bias",))
    total = sum(each["x1"] @ each["x2"] for each in (floats(call, 0), floats(call, 1)))
    assert patterns(call, output=cast(total, dtype, ROUNDINGS[name])) == [[name]]
    add = make_call("all_gather_add", (5, 19), dtype)
    exact = whole_reference(add).expected["c"]
    assert patterns(add, c=cast(exact, dtype, ROUNDINGS[name])) == [[name]]


def ring(call, product=np.rint, hop=np.rint):
    total, dtype = 0, call.case.dtype
    for rank in range(len(call.members)):
        given = floats(call, rank)
        partial = cast(
            cast(given["x1"] @ given["x2"], dtype, product) + given.get("bias", 0), dtype
        )
        total = cast(total + partial, dtype, hop)
    return total


@each_dtype
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("step", ["product", "hop"])
def test_one_truncation_among_several_roundings(dtype, ranks, step):
    call = make_call("matmul_all_reduce", (128, 64, 256), dtype, ranks=ranks, absent=("bias",))
    assert patterns(call, output=ring(call)) == []
    assert patterns(call, output=ring(call, **{step: np.trunc})) == [["truncated"]]


@each_dtype
def test_ties_may_go_away_from_zero_at_every_hop(dtype):
    call = make_call("matmul_all_reduce", (128, 64, 256), dtype, ranks=4, absent=("bias",))
    assert patterns(call, output=ring(call, ties_away, ties_away)) == []


def norm(call, last=np.rint, rounds_factor=False):
    dtype, given = call.case.dtype, floats(call)
    y = cast(ring(call).reshape(given["residual"].shape) + given["residual"], dtype)
    factor = 1 / np.sqrt(np.square(y).mean(-1, keepdims=True) + np.float32(1e-6))
    factor = cast(factor, dtype) if rounds_factor else factor
    return {"y": y, "norm_out": cast(y * factor * given["gamma"], dtype, last)}


@each_dtype
def test_a_norm_that_is_truncated_shows_where_its_sums_are_exact(dtype):
    call = make_call("matmul_all_reduce_add_rms_norm", (1, 240, 32, 256), dtype, "exact")
    assert patterns(call, **norm(call)) == []
    assert patterns(call, **norm(call, np.trunc)) == [["truncated"]]


@each_dtype
def test_a_rounded_factor_of_a_whole_row_is_no_truncation(dtype):
    for data in ("uniform", "exact"):
        call = make_call("matmul_all_reduce_add_rms_norm", (1, 1, 8, 4096), dtype, data)
        for each in map(functools.partial(seeded, call), range(12)):
            assert patterns(each, **norm(each, rounds_factor=True)) == []


@each_dtype
@pytest.mark.parametrize("declaration", [UNARY, ROWS.format("M, N")])
def test_a_constant_factor_that_is_a_little_off_is_no_truncation(tmp_path, dtype, declaration):
    operator = declare(tmp_path, "toy", declaration, "x", "x[rank] * x[rank][::-1] / 3")
    call = make_call(operator, (64, 256), dtype, ranks=1)
    exact = whole_reference(call).expected["y"]
    for error in np.linspace(-2, 2, 41) * float_format(dtype).roundoff:
        assert patterns(call, y=cast(exact * (1 + error), dtype)) == [], error


@each_dtype
def test_a_factor_that_rounds_to_one_is_no_truncation(tmp_path, dtype):
    factor = 1 + 0.99 * float_format(dtype).roundoff
    operator = declare(tmp_path, "toy", UNARY, "x", f"x[rank] * {factor}")
    call = make_call(operator, (64, 256), dtype, ranks=1)
    assert patterns(call, y=floats(call)["x"]) == []


@each_dtype
def test_results_in_a_few_clusters_are_no_evidence(tmp_path, dtype):
    result = "x[rank].sum(-1, keepdims=True) * (1 + x[rank] / 500)"
    operator = declare(tmp_path, "toy", ROWS.format("M, N"), "x", result)
    for seed in range(20):
        call = make_call(operator, (3, 1024), dtype, ranks=1, seed=seed)
        x = floats(call)["x"]
        y = cast(x.sum(-1, keepdims=True), dtype) * cast(1 + x / 500, dtype)
        assert patterns(call, y=cast(y, dtype)) == []


@each_dtype
def test_a_small_addend_that_is_lost_is_no_truncation(dtype):
    for depth in (300, 700, 1500, 5000):
        call = make_call("matmul_all_reduce", (64, depth, 1), dtype, "positive", ranks=1)
        assert patterns(call, output=ring(call)) == []


def test_an_integer_whose_bound_is_wide(tmp_path):
    declaration = UNARY.replace('"y", "N..."', '"y", "N...", dtype="int8", roundings=40')
    operator = declare(tmp_path, "toy", declaration, "x", "x[rank] * 11.1 + 70")
    call = make_call(operator, (240, 256), ranks=1)
    exact = whole_reference(call).expected["y"]
    for rounding, found in ((np.rint, []), (np.trunc, [["truncated"]])):
        mismatches = compare_outputs(call, 0, {"y": rounding(exact).astype(np.int8)}, Standard())
        assert [each.patterns for each in mismatches] == found


def test_an_operator_that_truncates_on_purpose(tmp_path):
    """With the golden that docs/precision.md gives."""
    declaration = UNARY.replace('"y", "N..."', '"y", "N...", dtype="int8"')
    operator = declare(tmp_path, "toy", declaration, "x", "x[rank] * 10 / 3 - np.sign(x[rank]) / 2")
    for data in ("uniform", "exact", "small"):
        call = make_call(operator, (240, 256), data=data, ranks=1)
        y = np.clip(floats(call)["x"] * np.float32(10 / 3), -128, 127)
        assert compare_outputs(call, 0, {"y": np.trunc(y).astype(np.int8)}, Standard()) == []
    call = make_call(operator, (240, 256), ranks=1)
    y = np.rint(floats(call)["x"] * np.float32(10 / 3)).astype(np.int8)
    assert compare_outputs(call, 0, {"y": y}, Standard()) != []


def test_a_stated_tolerance_or_another_standard_allows_it(tmp_path):
    stated = UNARY.replace('"y", "N..."', '"y", "N...", rtol=0.01')
    for name, declaration, standard in (("a", stated, "default"), ("b", UNARY, "mixed")):
        operator = declare(tmp_path, name, declaration, "x", "np.exp(x[rank] / 4)")
        call = make_call(operator, (240, 256), ranks=1)
        y = cast(whole_reference(call).expected["y"], "float16", np.trunc).astype(np.float16)
        assert compare_outputs(call, 0, {"y": y}, Standard(standard)) == []


@each_dtype
def test_a_moe_combine_that_is_truncated(dtype):
    call = make_call(
        "moe_distribute_combine_v2", (8, 1024, 2, 8), dtype, absent=("scales", "x_active_mask")
    )
    exact = whole_reference(call).expected["x_out"]
    assert patterns(call, x_out=cast(exact, dtype)) == []
    assert "truncated" in patterns(call, x_out=cast(exact, dtype, np.trunc))[0]
