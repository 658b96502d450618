import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.toy_operators import UNARY, declare

from comm_ops.cases.case import DATA_KINDS
from comm_ops.cases.formats import bits, rounded, widened
from comm_ops.checking import poison
from comm_ops.checking.bounds import least_bound
from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.errors import UsageError
from comm_ops.options import STANDARDS, RunOptions

DTYPES = ("float16", "bfloat16", "float32")


def perfect(call, rank=0):
    expected = whole_reference(call, rank).expected
    return {name: rounded(values, call.case.dtype) for name, values in expected.items()}


def compare(call, outputs, standard="default", baseline=None, **tolerances):
    return compare_outputs(call, 0, outputs, Standard(standard, **tolerances), baseline=baseline)


def ring_sum(call):
    """The least accurate kernel that is right: it rounds the product, the bias and each hop."""
    total = None
    with np.errstate(all="ignore"):
        for rank in range(len(call.members)):
            given = inputs_of(call, rank)
            product = given["x1"].astype(np.float32) @ given["x2"].astype(np.float32)
            partial = product.astype(given["bias"].dtype) + given["bias"]
            total = partial if total is None else total + partial
    return {"output": total}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("depth", "ranks"), [(1, 2), (1024, 2), (67, 16)])
def test_a_kernel_that_rounds_every_partial_sum_passes(dtype, depth, ranks):
    for data in DATA_KINDS:
        call = make_call("matmul_all_reduce", (24, depth, 24), dtype, data, ranks)
        assert compare(call, ring_sum(call)) == [], data


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_a_single_add_must_be_rounded_to_nearest(dtype):
    call = make_call("all_gather_add", (37, 67), dtype, "positive")
    outputs, golden = perfect(call), whole_reference(call).expected["c"]
    bits(outputs["c"])[::2, ::3] += 1
    worse = np.abs(widened(outputs["c"]) - golden) > np.abs(widened(perfect(call)["c"]) - golden)
    (found,) = compare(call, outputs)
    assert (found.count, found.patterns) == (np.count_nonzero(worse), ["rounding"])


@pytest.mark.parametrize("standard", STANDARDS)
def test_specials_must_match_in_place_and_sign(standard):
    call = make_call("all_gather_add", (37, 67), data="inf")
    right = perfect(call)
    assert compare(call, right, standard, right) == []
    c = right["c"]
    poisoned = np.array(poison.ALL, np.uint16).view(np.float16)
    for where, value in [
        (np.isposinf(c), -np.inf),
        (np.isposinf(c), 65504),
        (np.isnan(c), 0),
        *((np.isnan(c), each) for each in poisoned),
        (np.isfinite(c), np.nan),
    ]:
        index = np.argwhere(where)[0]
        spoiled = c.copy()
        spoiled[tuple(index)] = value
        (found,) = compare(call, {**right, "c": spoiled}, standard, right)
        assert found.output == "c" and found.index == index.tolist()


@pytest.mark.parametrize("standard", STANDARDS)
def test_moved_data_matches_bit_for_bit_under_every_standard(standard):
    call = make_call("all_gather_add", (8, 8))
    outputs = perfect(call)
    bits(outputs["gather_out"])[9, 2] ^= 1
    (found,) = compare(call, outputs, standard, perfect(call))
    assert (found.output, found.count, found.index, found.bound) == ("gather_out", 1, [9, 2], None)


def off_by(call, share, error):
    """The right outputs, with `share` of c's elements off by the relative `error`."""
    outputs = perfect(call)
    flat = outputs["c"].reshape(-1)
    flat[: int(share * flat.size)] *= np.float32(1 + error)
    return outputs


@pytest.mark.parametrize(
    ("standard", "share", "error", "objection"),
    [
        ("allclose", 1, 0.9e-4, None),
        ("allclose", 0.001, 2e-4, ""),
        ("mixed", 0.009, 1e-3, None),
        ("mixed", 0.02, 1e-3, "98.00% of the elements match"),
        ("mixed", 0.001, 0.1, "exceed the cap"),
        ("mere-mare", 0.05, 1e-3, None),
        ("mere-mare", 1, 2e-4, "MERE is 0.0002"),
        ("mere-mare", 0.001, 2e-3, "MARE is 0.002"),
    ],
)
def test_each_standard_draws_its_own_line(standard, share, error, objection):
    call = make_call("all_gather_add", (50, 100), "float32", "positive")
    found = compare(call, off_by(call, share, error), standard)
    assert [objection in each.diagnosis for each in found] == ([] if objection is None else [True])


def test_dual_is_relative_to_the_unfused_error():
    call = make_call("all_gather_add", (50, 100), "float32", "positive")
    baseline = off_by(call, 1, 1e-3)
    assert compare(call, off_by(call, 1, 1.4e-3), "dual", baseline) == []
    (found,) = compare(call, off_by(call, 1, 1.6e-3), "dual", baseline)
    assert "MERE is 1.6 times the unfused form's" in found.diagnosis


def test_tolerances_override_allclose_and_go_with_no_other_standard():
    call = make_call("all_gather_add", (50, 100), "float32", "positive")
    standard = Standard.from_options(RunOptions(op="x", rtol=0.02))
    assert compare_outputs(call, 0, off_by(call, 1, 0.01), standard) == []
    assert compare(call, off_by(call, 1, 0.01), "allclose", atol=0.05, rtol=0) == []
    with pytest.raises(UsageError, match="belong to allclose"):
        Standard.from_options(RunOptions(op="x", standard="mixed", atol=1))


def test_a_large_output_is_counted_located_and_diagnosed_across_blocks():
    call = make_call("all_gather_add", (300, 1024), ranks=3)
    right = perfect(call)
    (found,) = compare(call, {"gather_out": right["gather_out"][np.r_[600:900, 300:600, 0:300]]})
    assert found.diagnosis == "shards of ranks 0 and 2 swapped"
    cells = np.array(found.error_map.counts)
    assert cells.sum() == found.count > 0.99 * 600 * 1024 and not cells[22:42].any()
    bands = [(band.start, band.rank) for band in found.error_map.sources]
    assert bands == [(0, 0), (300, 1), (600, 2)]

    right["c"][::7, ::5] += np.float16(1)
    right["c"][701, 1000] = 99
    (found,) = compare(call, right)
    assert (found.index, found.actual, found.diagnosis) == ([701, 1000], 99, "no known pattern")


def test_blocks_that_disagree_give_no_pattern():
    call = make_call("all_gather_add", (300, 1024))
    outputs = perfect(call)
    outputs["c"][0, :64] = 0
    bits(outputs["c"])[-1, -128:-64] = poison.OUTPUT
    assert compare(call, outputs)[0].patterns == []


def test_zeros_are_not_taken_for_a_missing_share():
    call = make_call("all_gather_add", (241, 256), ranks=3)
    outputs = perfect(call, rank=2)
    outputs["c"][-3:] = 0
    assert compare_outputs(call, 2, outputs, Standard())[0].patterns == ["zeros", "tail"]


@pytest.mark.parametrize("data", ["uniform", "exact", "coded"])
@pytest.mark.parametrize("op", ["all_gather_add", "matmul_all_reduce", "allto_all_matmul"])
def test_random_damage_is_never_given_a_story_about_ranks(op, data):
    random = np.random.default_rng(5)
    call = make_call(op, (12, 19) if op == "all_gather_add" else (12, 19, 17), "bfloat16", data, 3)
    name = call.operator.outputs[0].name
    for count in (1, 2, 5, 20, 60):
        values = perfect(call)[name]
        places = random.choice(values.size, count, replace=False)
        scale = np.abs(widened(values)).max()
        values.reshape(-1)[places] = random.uniform(2, 3, count) * scale
        (found,) = compare(call, {name: values})
        assert found.count == count and set(found.patterns) <= {"tail"}


def test_a_function_gets_room_for_approximation_but_not_for_another_formula(tmp_path):
    golden = "x[rank] / (1 + np.exp(-x[rank]))"
    call = make_call(declare(tmp_path, "silu", UNARY, "x", golden), (4096,), ranks=1)
    x = inputs_of(call, 0)["x"]
    assert compare(call, {"y": x * (1 / (1 + np.exp(-x)))}) == []
    assert compare(call, {"y": x * (1 / (1 + np.exp(-x * np.float16(1.02))))}) != []


def test_a_wrong_claim_of_separability_is_bad_input_and_not_a_failure(tmp_path):
    operator = declare(tmp_path, "scan", UNARY + ', separable=("N",)', "x", "np.cumsum(x[rank])")
    call = make_call(operator, (2**19,), "float32", "exact", ranks=1)
    with pytest.raises(UsageError, match="separable"):
        compare(call, perfect(call))


def test_a_norm_of_rounded_sums_passes_even_where_gamma_is_infinite():
    # With seeds 18 and 74, gamma holds an Inf and most rows of y do not.
    for seed, data in [*enumerate(DATA_KINDS), (18, "inf"), (74, "inf")]:
        op = "matmul_all_reduce_add_rms_norm"
        call = make_call(op, (200, 2, 40), "bfloat16", data, seed=seed)
        given = inputs_of(call, 0)
        with np.errstate(all="ignore"):
            y = ring_sum(call)["output"] + given["residual"]
            reference = whole_reference(call)
            bound = reference.allowance(call.operator.outputs[0]).bound
            y[np.abs(reference.expected["y"]) <= bound] = 0
            wide = y.astype(np.float32)
            scaled = wide / np.sqrt(np.square(wide).mean(-1, keepdims=True) + np.float32(1e-6))
            outputs = {"y": y, "norm_out": scaled.astype(y.dtype) * given["gamma"]}
        assert compare(call, outputs) == [], (seed, data)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_quotient_may_cancel_against_an_addend(tmp_path, dtype):
    declaration = UNARY.replace("inputs=(", 'inputs=(Input("a", "N..."), Input("b", "N..."), ')
    operator = declare(tmp_path, "addcdiv", declaration, "a, b, x", "a[rank] + b[rank] / x[rank]")
    for data in DATA_KINDS:
        call = make_call(operator, (20000,), dtype, data, ranks=1)
        a, b, x = inputs_of(call, 0).values()
        with np.errstate(all="ignore"):
            assert compare(call, {"y": a + b / x}) == [], data
    call = make_call(operator, (20000,), dtype, ranks=1)
    a, b, x = inputs_of(call, 0).values()
    assert compare(call, {"y": a + b / rounded(widened(x) * 1.1, dtype)}) != []


@pytest.mark.parametrize(
    ("rows", "patterns"),
    [
        (slice(360, None), ["stray_nan", "tail"]),
        (slice(300, None), ["stray_nan"]),
        (slice(240, None), ["stray_nan"]),
        (slice(400, 410), ["stray_nan"]),
        (slice(460, 475), ["stray_nan"]),
    ],
)
def test_a_tail_is_a_short_end_that_is_mostly_wrong(rows, patterns):
    call = make_call("all_gather_add", (240, 64))
    outputs = perfect(call)
    outputs["c"][rows] = np.nan
    assert compare(call, outputs)[0].patterns == patterns


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "float8_e4m3fn"])
@pytest.mark.parametrize("data", ["uniform", "exact", "small", "wide"])
def test_the_quick_bound_is_never_above_the_real_one(tmp_path, dtype, data):
    declaration = (
        f'inputs=(Input("x", "N"),), outputs=(Output("y", "N", dtype="{dtype}"),), sample=(64,)'
    )
    operator = declare(tmp_path, "toy", declaration, "x", "100 * np.tanh(x[rank])")
    reference = whole_reference(make_call(operator, (500,), data=data, ranks=1))
    (output,) = reference.resolved.outputs
    quick = least_bound(reference, output, reference.expected["y"])
    assert (quick > 0).all() and (quick <= reference.allowance(output).bound).all()
