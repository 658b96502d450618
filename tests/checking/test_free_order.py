"""Goldens with masks, free orders and integer outputs, against right and wrong results."""

import numpy as np
import pytest
from support.calls import inputs_of, make_call
from support.toy_operators import declare

from comm_ops.checking.compare import Coverage, compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.errors import CodeError

KEYED = (
    'inputs=(Input("x", "N"),), sample=(60,), dtypes=("float16",), '
    'outputs=(Output("y", "N", dtype={dtype!r}), Output("key", "N", dtype="int32"))'
)
SINGLE = 'inputs=(Input("x", "N"),), outputs=(Output("y", "N", {fields}),), sample=(60,)'


def toy(project, declaration, result, more="", parameters="x"):
    operator = declare(project, "toy", declaration, parameters, result)
    with (project / "golden/toy.py").open("a") as golden:
        golden.write(f"\n\n{more}\n")
    return operator


def wrong(call, standard=None, **outputs):
    found = compare_outputs(call, 0, outputs, standard or Standard())
    return [mismatch.output for mismatch in found]


@pytest.mark.parametrize(
    "order", ["np.ma.argsort(key)", "np.lexsort((key,))", "np.argsort(key.filled(-1))"]
)
def test_a_wrong_value_cannot_move_under_a_mask(tmp_path, order):
    masked = "np.ma.masked_array({}, np.arange(len(x[0])) >= len(x[0]) // 2)".format
    operator = toy(
        tmp_path,
        KEYED.format(dtype="float16"),
        f"{masked('np.maximum(x[rank], 0)')}, {masked('np.arange(len(x[0]))')}",
        f"def canonical(y, key):\n    order = {order}\n    return y[order], key[order]",
    )
    call = make_call(operator, (60,), ranks=1)
    key = np.append(np.arange(30)[::-1], np.zeros(30)).astype(np.int32)
    x = np.append(inputs_of(call, 0)["x"][key[:30]], np.zeros(30, np.float16))
    assert wrong(call, y=np.maximum(x, 0), key=key) == []
    assert wrong(call, y=x, key=key) == ["y"]


def test_equal_integers_keep_their_own_unrounded_values(tmp_path):
    operator = toy(
        tmp_path,
        KEYED.format(dtype="int8"),
        "np.round(2 * x[rank]) / 2, np.arange(len(x[0]))",
        "def canonical(y, key):\n    return y[np.argsort(key)], np.sort(key)",
    )
    call = make_call(operator, (600,), ranks=1)
    key = np.random.default_rng(0).permutation(600).astype(np.int32)
    halves = np.round(2 * inputs_of(call, 0)["x"].astype(float)[key]) / 2
    # Ties go up here and to even in the golden, so equal results stand for other values.
    assert wrong(call, y=np.floor(halves + 0.5).astype(np.int8), key=key) == []
    assert wrong(call, y=np.floor(halves + 1).astype(np.int8), key=key) == ["y"]


def test_what_canonical_cuts_off_is_not_compared(tmp_path):
    more = "def canonical(y):\n    return np.sort(y[:-5])"
    call = make_call(toy(tmp_path, SINGLE.format(fields=""), "x[rank]", more), (60,), ranks=1)
    x = inputs_of(call, 0)["x"]
    assert wrong(call, y=np.append(x[:-5][::-1], x[:5])) == []
    assert wrong(call, y=x[::-1].copy()) == ["y"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("def canonical(y):\n    y.sort()", r"toy.py:8: canonical\(\) must return y"),
        ("def canonical(y):\n    return np.abs(y)", "it changes elements of y"),
        ("def carried_error(x, **rest):\n    return {'y': np.ones(7)}", "in each output's shape"),
    ],
)
def test_a_broken_function_is_told_from_a_wrong_result(tmp_path, more, message):
    call = make_call(toy(tmp_path, SINGLE.format(fields=""), "x[rank]", more), (60,), ranks=1)
    with pytest.raises(CodeError, match=message):
        wrong(call, y=inputs_of(call, 0)["x"][::-1].copy())


@pytest.mark.parametrize("data", ["uniform", "exact", "coded"])
def test_a_quantiser_saturates_also_where_its_golden_happens_to_be_whole(tmp_path, data):
    operator = toy(tmp_path, SINGLE.format(fields='dtype="int8"'), "x[rank] * 40.0")
    call = make_call(operator, (600,), data=data, ranks=1)
    steps = np.rint(inputs_of(call, 0)["x"].astype(float) * 40)
    assert wrong(call, y=np.clip(steps, -128, 127).astype(np.int8)) == []
    assert wrong(call, y=steps.astype(np.int64).astype(np.int8)) == ["y"]
    off_by_one = np.clip(steps, -127, 126).astype(np.int8)
    assert wrong(call, y=off_by_one) == ["y"]
    assert wrong(call, Standard("allclose", atol=1), y=off_by_one) == []


def test_a_golden_in_int64_is_exact_beyond_float64(tmp_path):
    more = "def make_inputs(rng, sizes, *, rank):\n    return {'x': rng.integers(2**62, size=60)}"
    declaration = SINGLE.format(fields="") + ', dtypes=("int64",)'
    call = make_call(toy(tmp_path, declaration, "x[rank] ^ 1", more), (60,), "int64", "extremes", 1)
    x = inputs_of(call, 0)["x"]
    assert (wrong(call, y=x ^ 1), wrong(call, y=x)) == ([], ["y"])


def test_a_list_of_masked_rows_keeps_its_masks_and_an_output_with_no_element_is_known(tmp_path):
    declaration = SINGLE.format(fields="").replace('"N"', '"M, N"').replace("60,", "3, 4")
    operator = toy(tmp_path, declaration, "[np.ma.masked_all(len(row)) for row in x[rank]],")
    call, coverage = make_call(operator, (3, 4), ranks=1), Coverage()
    assert not compare_outputs(call, 0, {"y": np.ones((3, 4), "f2")}, Standard(), coverage=coverage)
    assert coverage.judged == set()


def test_a_sum_of_made_floats_may_cancel(tmp_path):
    declaration = (
        'inputs=(Input("x", "M, K"), Input("w", "K, 1")), shape="M, K", sample=(400, 64), '
        'outputs=(Output("y", "M, 1", terms="K"),)'
    )
    more = (
        "def make_inputs(rng, sizes, *, rank, shapes):\n"
        "    return {name: rng.normal(size=shapes[name]) for name in 'xw'}"
    )
    operator = toy(tmp_path, declaration, "x[rank] @ w[rank]", more, "x, w")
    call = make_call(operator, (4000, 64), "float32", ranks=1)
    x, w = inputs_of(call, 0).values()
    assert wrong(call, y=x @ w) == []
    assert wrong(call, y=x.astype("f2").astype("f4") @ w) == ["y"]
