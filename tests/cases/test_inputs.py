import dataclasses
import itertools
import subprocess
import sys
import zlib

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.toy_operators import UNARY, declare

from comm_ops.cases.arithmetic import arithmetic_of
from comm_ops.cases.blocks import Block, Cut, blocks_of, element_count
from comm_ops.cases.case import DATA_KINDS
from comm_ops.cases.formats import float_format, rounded, widened
from comm_ops.cases.inputs import DATA_VERSION, input_block
from comm_ops.declaration import list_operators
from comm_ops.errors import UsageError

DTYPES = ("float16", "bfloat16", "float32")


def test_stored_bundles_still_get_their_data():
    checksum = 0
    for data in ("uniform", "exact", "coded", "nan", "overflow", "subnormal"):
        for op, shape in (("all_gather_add", (5, 7)), ("matmul_all_reduce", (5, 300, 7))):
            for values in inputs_of(make_call(op, shape, data=data), 1).values():
                checksum = zlib.crc32(values.tobytes(), checksum)
    assert (DATA_VERSION, checksum) == (1, 1452138762), "other data needs a higher DATA_VERSION"


def test_ranks_calls_seeds_and_inputs_all_get_unrelated_values():
    call = make_call("all_gather_add", (64, 64), "float32")
    streams = [
        inputs_of(call, 0)["a"],
        inputs_of(call, 0)["b"][:64],
        inputs_of(call, 1)["a"],
        inputs_of(dataclasses.replace(call, number=1), 0)["a"],
        inputs_of(dataclasses.replace(call, members=(2, 3)), 0)["a"],
        inputs_of(make_call("all_gather_add", (64, 64), "float32", seed=1), 0)["a"],
        np.roll(inputs_of(call, 0)["a"], 1),
    ]
    correlations = np.corrcoef([stream.ravel() for stream in streams]) - np.eye(len(streams))
    assert np.abs(correlations).max() < 0.06
    assert -5 <= streams[0].min() < -4.9 and 4.9 < streams[0].max() <= 5


def test_a_replicated_input_is_alike_on_all_ranks():
    call = make_call("matmul_all_reduce_add_rms_norm", (4, 8, 16))
    first, second = inputs_of(call, 0), inputs_of(call, 1)
    assert [name for name in first if (first[name] == second[name]).all()] == ["residual", "gamma"]


def test_coded_values_tell_their_rank_and_position():
    call = make_call("all_gather_add", (2, 300), "bfloat16", "coded", ranks=4)
    shards = [widened(inputs_of(call, rank)["a"]).ravel() for rank in range(4)]
    assert all(low.max() < high.min() for low, high in itertools.pairwise(shards))
    assert set(np.diff(shards[0])) == {1, 1 - shards[0].max()}


@pytest.mark.parametrize("dtype", DTYPES)
def test_special_data_is_special(dtype):
    def result(data):
        call = make_call("all_gather_add", (37, 67), dtype, data)
        return widened(rounded(whole_reference(call).expected["c"], dtype))

    tiny = np.abs(result("subnormal"))
    assert ((tiny > 0) & (tiny < float_format(dtype).smallest_normal)).any()
    for values, special in ((result("nan"), np.isnan), (result("overflow"), np.isinf)):
        assert 0.02 < special(values).mean() < 0.5
    assert {np.inf, -np.inf} <= set(result("inf").ravel()) and np.isnan(result("inf")).any()


@pytest.mark.parametrize("ranks", [2, 8])
@pytest.mark.parametrize("dtype", DTYPES)
def test_no_partial_sum_can_overflow_or_round_exact_data(dtype, ranks):
    for data in DATA_KINDS:
        call = make_call("matmul_all_reduce", (16, 1024, 16), dtype, data, ranks)
        reference = whole_reference(call)
        allowance = reference.allowance(call.operator.outputs[0])
        assert allowance.magnitude.max() <= float_format(dtype).largest / 2, data
        assert np.isfinite(reference.expected["output"]).any(), data
        if data == "exact":
            assert not allowance.bound.any() and reference.expected["output"].any()


def test_ranges_are_kept(tmp_path):
    call = make_call("all_gather_add", (64, 64), data="wide", ranges={"b": (100, 101)})
    values = inputs_of(call, 0)["b"]
    assert (values.min(), values.max()) == (100, 101)
    declaration = UNARY.replace('"N..."),), out', '"N...", values=(0.5, float("inf"))),), out')
    operator = declare(tmp_path, "log", declaration, "x", "np.log(x[rank])")
    for data in DATA_KINDS:
        assert inputs_of(make_call(operator, (999,), data=data), 0)["x"].min() >= 0.5, data


@pytest.mark.parametrize(
    "operator", [each for each in list_operators() if each.is_basic], ids=lambda each: each.name
)
def test_blocks_hold_the_whole_inputs_values_and_cover_each_output_once(operator):
    shape = {1: (3, 50), 2: (21, 18), 3: (21, 5, 18)}[len(operator.shape_rule.dims)]
    call = make_call(operator, shape, operator.dtypes[0], ranks=3)
    blocks = list(blocks_of(operator, call.sizes, element_count(operator, call.sizes) // 5))
    assert len(blocks) > 1 or not operator.separable
    for tensor in call.inputs:
        whole = widened(inputs_of(call, 2)[tensor.name])
        for block in blocks:
            assert np.array_equal(input_block(call, tensor, 2, block), block.take(tensor, whole))
    for output in operator.outputs:
        parts = [block.positions(output).ravel() for block in blocks if not block.repeats(output)]
        size = np.prod(output.rule.shape(call.sizes))
        assert sorted(np.concatenate(parts)) == list(range(size))


@pytest.mark.parametrize(
    ("result", "polynomial", "degree"),
    [
        ("x[rank] - z[rank]", True, 1),
        ("x[rank] * z[rank] - z[rank]", True, 2),
        ("x[rank] * x[rank] * z[rank]", True, 3),
        ("x[rank] / z[rank]", False, 1),
        ("np.exp(x[rank]) + z[rank]", False, 1),
    ],
)
def test_the_golden_reveals_its_arithmetic(tmp_path, result, polynomial, degree):
    declaration = UNARY.replace("inputs=(", 'inputs=(Input("z", "N..."), ').replace("24, 256", "9,")
    found = arithmetic_of(declare(tmp_path, "toy", declaration, "z, x", result), 1)
    assert ("y" in found.polynomial, found.degree) == (polynomial, degree)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("x[rank][:1]", r"returned shape \(1,\) for y, which is declared as"),
        ("None", "returned None for y"),
        ("x[rank], x[rank]", "must return y, but returned 2 values"),
        ("x[rank].no_such_thing", r"toy.py:5: golden\(\) raised AttributeError"),
    ],
)
def test_a_broken_golden_is_bad_input(tmp_path, result, message):
    with pytest.raises(UsageError, match=message):
        arithmetic_of(declare(tmp_path, "toy", UNARY, "x", result), 1)


@pytest.mark.parametrize("data", ["uniform", "coded"])
def test_data_does_not_repeat_where_a_32_bit_index_wraps(data):
    call = make_call("abs", (2**33,), data=data, ranks=1)
    starts = (0, 2**32)
    blocks = [Block(call.sizes, {"N": Cut(start, start + 100, 2**33)}) for start in starts]
    first, wrapped = (input_block(call, call.inputs[0], 0, block) for block in blocks)
    assert np.mean(first == wrapped) < 0.1


def test_only_bfloat16_pays_for_importing_ml_dtypes():
    program = (
        "import sys, comm_ops.harness.rank; from comm_ops.cases.formats import float_format; "
        "print(float_format('float16').digits, 'ml_dtypes' in sys.modules, "
        "float_format('bfloat16').digits)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "11 False 8\n"
