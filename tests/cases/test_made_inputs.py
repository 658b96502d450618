"""make_inputs, the kinds of integer data, and what the MoE cases really route."""

import dataclasses
import textwrap

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference
from support.toy_operators import UNARY, declare

from comm_ops.cases.calls import calls_of
from comm_ops.cases.formats import packed, unpacked
from comm_ops.cases.levels import accuracy_cases
from comm_ops.cases.made_inputs import fingerprint, require_repeatable
from comm_ops.cases.selection import skip_reason
from comm_ops.cases.table import read_case_table
from comm_ops.declaration import find_operator
from comm_ops.errors import CodeError

LOOKUP = (
    'inputs=(Input("x", "N"), Input("ids", "N", dtype="int8", values=(0, 100))), '
    'outputs=(Output("y", "N", moved=True),), sample=(9,)'
)
DISPATCH = find_operator("moe_distribute_dispatch_v2")


def lookup(project, returned):
    operator = declare(project, "lookup", LOOKUP, "x, ids", "x[rank][ids[rank]]")
    with (project / "golden/lookup.py").open("a") as golden:
        golden.write(f"\n\ndef make_inputs(rng, sizes, *, rank):\n    return {returned}\n")
    return operator


def test_made_inputs_differ_by_rank_and_seed_and_index_the_golden(tmp_path):
    operator = lookup(tmp_path, '{"ids": rng.permutation(sizes["N"])}')
    call, reseeded = (make_call(operator, (50,), seed=seed) for seed in (0, 1))
    own = inputs_of(call, 1)
    assert own["ids"].dtype == np.int8
    assert np.array_equal(whole_reference(call, 1).expected["y"], own["x"][own["ids"]])
    assert np.array_equal(own["ids"], inputs_of(make_call(operator, (50,)), 1)["ids"])
    for other in (inputs_of(call, 0), inputs_of(reseeded, 1)):
        assert not np.array_equal(own["ids"], other["ids"])
    assert fingerprint(operator, call.case, 2) != fingerprint(operator, reseeded.case, 2)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (
            '{"id": [0] * 9}',
            r":8: make_inputs\(\) returned an unknown input 'id'. Did you mean ids",
        ),
        ('{"ids": [0] * 8}', r":8: make_inputs\(\) returned shape \(8,\) for ids"),
        ('{"ids": [200] * 9}', "returned 200 in ids, which is int8"),
        ('{"ids": [0.5] * 9}', "returned 0.5 in ids, which is int8"),
        ('{"ids": [-1] * 9}', r"returned -1 in ids, outside values=\(0, 100\)"),
        ("[0] * 9", "must return a dict of arrays, not list"),
        ('{"ids": sizes["K"]}', r"lookup.py:9: make_inputs\(\) raised KeyError"),
        ('{"ids": np.random.randint(100, size=9)}', "gives another ids each time"),
    ],
)
def test_a_mistake_in_make_inputs_is_reported_at_its_line(tmp_path, returned, message):
    with pytest.raises(CodeError, match=message):
        require_repeatable(make_call(lookup(tmp_path, returned), (9,)), 0)


def test_params_reach_a_make_inputs_that_takes_any_keyword(tmp_path):
    declaration = LOOKUP + ', params={"spread": ("wide", "one")}'
    operator = declare(tmp_path, "lookup", declaration, "x, ids", "x[rank][ids[rank]]")
    with (tmp_path / "golden/lookup.py").open("a") as golden:
        golden.write("def make_inputs(rng, sizes, *, rank, **attributes):\n")
        golden.write("    return {'ids': np.arange(9) * (attributes['spread'] == 'wide')}\n")
    assert inputs_of(make_call(operator, (9,)), 0)["ids"].any()
    assert not inputs_of(make_call(operator, (9,), params={"spread": "one"}), 0)["ids"].any()


def test_a_golden_keeps_a_helper_of_its_own_that_is_named_make_inputs(tmp_path):
    operator = declare(tmp_path, "old", UNARY, "x", "x[rank]")
    with (tmp_path / "golden/old.py").open("a") as golden:
        golden.write("def make_inputs(shape, dtype):\n    return np.zeros(shape, dtype)\n")
    assert inputs_of(make_call(operator, (9,)), 0)["x"].any()


def test_sizes_that_break_a_precondition_never_reach_make_inputs(tmp_path):
    declaration = (
        'inputs=(Input("x", "N"), Input("ids", "K", dtype="int32")), outputs=(Output("y", "K"),), '
        'shape="N, K", sample=(30, 4), dtypes=("float32",), '
        'requires=lambda N, K: None if K <= N else "K must be at most N"'
    )
    operator = declare(tmp_path, "top", declaration, "x, ids", "x[rank][ids[rank]] / 3")
    with (tmp_path / "golden/top.py").open("a") as golden:
        golden.write("def make_inputs(rng, sizes, *, rank):\n")
        golden.write("    return {'ids': rng.choice(sizes['N'], sizes['K'], replace=False)}\n")
    cases = accuracy_cases(operator, 1)
    reasons = {case: skip_reason(operator, case, "unfused", "cpu", None, 1) for case in cases}
    assert set(reasons.values()) == {
        None,
        "K must be at most N",
        "no input can be such a view: transposed",
    }
    runnable = [case for case in cases if reasons[case] is None]
    assert {"sliced", "offset"} <= {case.layout for case in runnable}
    assert "resized" in {case.sequence for case in runnable}
    for call in (call for case in runnable for call in calls_of(operator, case, (0,))):
        assert len(set(inputs_of(call, 0)["ids"])) == call.sizes["K"]


@pytest.mark.parametrize(
    ("dtype", "least", "most"),
    [("int4", -8, 7), ("int8", -128, 127), ("uint8", 0, 255), ("int32", -(2**31), 2**31 - 1)],
)
def test_integer_data_covers_the_range_however_long_the_sum(tmp_path, dtype, least, most):
    declaration = (
        f'inputs=(Input("x", "K"),), dtypes=({dtype!r},), sample=(4096,), '
        'outputs=(Output("y", "1", dtype="int64", terms="K"),)'
    )
    operator = declare(tmp_path, "total", declaration, "x", "x[rank].sum(keepdims=True)")
    assert {"full_range", "extremes"} <= {case.data for case in accuracy_cases(operator, 1)}
    spread, ends = (
        inputs_of(make_call(operator, (4096,), dtype, data), 0)["x"].astype(np.int64)
        for data in ("full_range", "extremes")
    )
    assert (spread.min(), spread.max()) == (ends.min(), ends.max()) == (least, most)
    assert np.histogram(spread, 8, (least, most + 1))[0].min() > 4096 / 16
    assert np.isin(ends, (least, most)).mean() > 0.4


def test_int4_lies_two_to_a_byte_with_the_first_in_the_low_half():
    values = np.array([1, -1, -8, 7, 3], np.int8)
    assert packed(values).tolist() == [0xF1, 0x78, 0x03]
    assert unpacked(packed(values), 5).tolist() == values.tolist()


@pytest.mark.parametrize("ranks", [2, 4, 8])
def test_each_routing_of_level_one_is_what_its_name_says(ranks):
    seen = set()
    for case in (each for each in accuracy_cases(DISPATCH, ranks) if each.split == "whole"):
        for call in calls_of(DISPATCH, case, tuple(range(ranks))):
            chosen = [inputs_of(call, rank)["expert_ids"] for rank in range(ranks)]
            ids, routing = np.concatenate(chosen), case.params.get("routing", "uniform")
            assert all(len(set(row)) == len(row) for row in ids)
            assert ((ids >= 0) & (ids < case.shape[3])).all()
            assert sum(not len(each) for each in chosen) == (case.idle if case.shape[0] else ranks)
            assert (len({len(each) for each in chosen}) > 1) == case.uneven
            if routing == "hot_expert":
                assert np.bincount(ids.ravel()).max() == len(ids)
            elif routing != "uniform":
                receivers = len(np.unique(ids // (case.shape[3] // ranks)))
                assert receivers == 1 if routing == "one_rank" else receivers < ranks
            seen.add(routing)
    assert seen == {"uniform", "hot_expert", "starved_rank", "one_rank"}


def test_a_chain_is_called_at_least_three_times_on_the_same_routing_in_both_steps():
    combine = find_operator("moe_distribute_combine_v2")
    case = dataclasses.replace(accuracy_cases(combine, 2)[0], sequence="single")
    calls = calls_of(combine, case, (0, 1))
    assert [[step.operator for step in call.steps] for call in calls] == [[DISPATCH, combine]] * 3
    routings = [inputs_of(call.steps[0], 1)["expert_ids"].tolist() for call in calls]
    assert routings == [inputs_of(call, 1)["expert_ids"].tolist() for call in calls]
    assert routings[0] != routings[2]


def test_a_table_sets_params_and_names_the_inputs_that_are_given(tmp_path):
    table = """\
        op,shape,dtype,attributes,given
        moe_distribute_dispatch_v2,8x1024x2x8,fp16,,
        moe_distribute_dispatch_v2,8x1024x2x8,bf16,"{'quant_mode': 2, 'routing': 'one_rank'}",scales
        moe_distribute_dispatch_v2,8x1024x2x8,bf16,{'uneven': True},
    """
    (tmp_path / "cases.csv").write_text(textwrap.dedent(table))
    plain, quantised, uneven = read_case_table(tmp_path / "cases.csv", DISPATCH)
    assert plain.absent == ("expert_scales", "scales", "x_active_mask") and not plain.uneven
    assert quantised.absent == ("expert_scales", "x_active_mask")
    assert (quantised.attributes, quantised.params) == ({"quant_mode": 2}, {"routing": "one_rank"})
    assert uneven.uneven
