"""Which cases the limits of a declaration, the chip's models and the opt-in flags add."""

import dataclasses
import json
import math

import pytest

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.custom import make_case
from comm_ops.cases.invalid import mistakes_in
from comm_ops.cases.selection import select_cases, skip_reason
from comm_ops.control.placement import read_placement
from comm_ops.control.world import World
from comm_ops.declaration import (
    GROUP,
    RANK_SIZE,
    Attribute,
    Input,
    Limits,
    Operator,
    Output,
    Scenario,
    find_operator,
)
from comm_ops.errors import UsageError
from comm_ops.harness import capacity
from comm_ops.harness.planning import Planner
from comm_ops.options import RunOptions


def declare(rule="M, N", sample=(8, 64), **fields):
    tensors = {"inputs": (Input("x", rule),), "outputs": (Output("y", rule),)}
    return Operator(name="edged", sample=sample, **{**tensors, **fields})


def select(operator, device="sim", ranks=1, level="l1", **options):
    operator = find_operator(operator) if isinstance(operator, str) else operator
    cases = select_cases(
        operator, RunOptions(op=operator.name, level=level, **options), device, ranks
    )
    place = ("aclnn", device, options.get("soc", "ascend910b"), ranks)
    return {case: skip_reason(operator, case, *place) for case in cases}


def run_at(cases, edge):
    return [
        case
        for case, reason in cases.items()
        if case.edge == edge and not reason and not case.cores
    ]


def reason_at(cases, edge):
    return next(reason for case, reason in cases.items() if case.edge == edge)


def test_a_greatest_size_runs_in_every_dtype_and_only_on_its_device():
    operator = declare(limits={"sim": Limits(sizes={"N": (3, 16384)})})
    cases = select(operator)
    greatest = run_at(cases, "greatest_N")
    assert {(case.shape[1], case.dtype) for case in greatest} == {
        (16384, d) for d in operator.dtypes
    }
    assert [case.shape[1] for case in run_at(cases, "least_N")] == [3]
    assert not any(case.edge for case in select(operator, "cpu"))


def test_the_edge_of_a_product_or_a_derived_size_is_reached():
    limits = Limits(sizes={"M*N": (0, 100_003), "Blocks": (0, 100)})
    operator = declare(sizes={"Blocks": lambda M: math.ceil(M / 7)}, limits={"all": limits})
    cases = select(operator, dtype="float16")
    assert [math.prod(case.shape) for case in run_at(cases, "greatest_M_times_N")] == [100_003]
    assert [math.ceil(case.shape[0] / 7) for case in run_at(cases, "greatest_Blocks")] == [100]


@pytest.mark.parametrize(
    ("fields", "longest"),
    [
        ({"limits": {"all": Limits(multiples={"N": 16})}}, 131_088),
        ({"limits": {"all": Limits(sizes={"M": (2, None)})}}, 131_101),
        ({"limits": {"all": Limits(requires=lambda N: "long" if N > 9000 else None)}}, 9000),
        ({"requires": lambda N: "odd or long" if N % 32 or N > 20_000 else None}, 20_000),
    ],
)
def test_no_rule_removes_the_case_aimed_at_ub(fields, longest):
    runnable = [case for case, reason in select(declare(**fields)).items() if not reason]
    assert {c.dtype for c in runnable if c.shape[1] == longest} == {
        "float16",
        "bfloat16",
        "float32",
    }
    assert max(case.shape[1] for case in runnable) == longest


def test_an_edge_that_is_too_much_work_skips_until_it_is_asked_for():
    operator = declare(limits={"all": Limits(sizes={"N": (1, 2**27)})})
    assert "needs --large" in reason_at(select(operator), "greatest_N")
    assert run_at(select(operator, large=True), "greatest_N")[0].shape[1] == 2**27


def test_attributes_multiples_axes_and_rank_counts_have_their_edges():
    attributes = (
        Attribute("epsilon", 0.5, between=(0, 1)),
        Attribute("count", 2, between=(0, math.inf)),
        Attribute("mode", "a"),
    )
    limits = Limits(attributes={"mode": ("a", "b")}, multiples={"N": 8}, ranks=(1, 2, 16))
    tensors = {
        "inputs": (Input("x", "M..., N", ndim=(2, 5)),),
        "outputs": (Output("y", "M..., N"),),
    }
    cases = select(declare(attributes=attributes, limits={"all": limits}, **tensors))
    tried = [case.attributes for case, reason in cases.items() if case.attributes and not reason]
    assert tried == [{"epsilon": 2.0**-126}, {"epsilon": 1 - 2.0**-24}, {"count": 1}, {"mode": "b"}]
    assert run_at(cases, "odd_multiple_N")[0].shape[-1] % 16 == 8
    assert len(run_at(cases, "most_axes")[0].shape) == 5
    assert "--nproc 16" in reason_at(cases, "greatest_R")


def test_an_operator_with_scenarios_gets_its_edges_or_the_reason():
    cases = select("window_dispatch", ranks=2)
    for axis, (size, most) in enumerate({"Bs": 512, "H": 8192, "K": 16, "E": 1024}.items()):
        found = {(case.shape[axis], case.dtype) for case in run_at(cases, f"greatest_{size}")}
        assert found == {(most, "float16"), (most, "bfloat16")}
    assert all(case.shape[1:3] == (8192, 16) for case in run_at(cases, "greatest_together"))
    assert "on 2 rank(s), no valid call was found" in reason_at(cases, "greatest_Sn")


def test_l2_steps_just_past_each_limit_with_all_tensors():
    limits = Limits(sizes={"N": (32, 4096)}, multiples={"N": 32}, attributes={"mode": (0, 1)})
    operator = declare(attributes=(Attribute("mode", 0),), limits={"all": limits})
    made = {}
    for case in (each for each in select(operator, level="l2") if each.is_past_a_limit):
        assert Case.from_json(json.loads(json.dumps(case.to_json()))) == case
        mistake = mistakes_in(calls_of(operator, case, (0,), "sim")[0], 0)[case.invalid]
        made[case.invalid] = mistake.values or mistake.shapes
    assert made == {
        "past_least_N": {"x": (8, 31), "y": (8, 31)},
        "past_greatest_N": {"x": (8, 4128), "y": (8, 4128)},
        "past_multiple_N": {"x": (8, 65), "y": (8, 65)},
        "past_supported_mode": {"mode": 2},
    }


def mistakes_on_3_ranks(name, shape):
    case = Case(op=name, level="l2", shape=shape, dtype="float16", data="exact")
    return mistakes_in(calls_of(find_operator(name), case, (0, 1, 2))[0], 0)


def test_l2_has_the_wrong_multiples_of_the_rank_count():
    found = mistakes_on_3_ranks("all_gather_add", (5, 8))
    rows = {found[f"c_for_{ranks}_ranks"].shapes["c"][0] for ranks in (1, 2, 4, 6)}
    assert rows == {5, 10, 20, 30}
    assert found["all_for_6_ranks"].shapes == dict.fromkeys(("b", "c", "gather_out"), (30, 8))
    assert found["rank_size_for_6_ranks"].values == {"rank_size": 6}
    found = mistakes_on_3_ranks("reduce_scatter_add", (6, 8))
    assert found["M_not_divided_by_ranks_down"].shapes == {"a": (7, 8)}
    assert found["M_not_divided_by_ranks_up"].shapes == {"a": (7, 8), "b": (3, 8), "c": (3, 8)}


def test_a_wrong_rank_count_is_excused_only_if_no_shape_contradicts_it():
    assert not mistakes_on_3_ranks("all_gather_add", (5, 8))["rank_size_for_1_ranks"].is_consistent
    operator = declare(
        outputs=(Output("y", "R*M, N", longer=True),),
        scalars=(GROUP, RANK_SIZE),
        collective="all_gather",
    )
    case = Case(op=operator.name, level="l2", shape=(5, 8), dtype="float16", data="exact")
    found = mistakes_in(calls_of(operator, case, (0, 1, 2))[0], 0)
    excused = [found[f"rank_size_for_{ranks}_ranks"].is_consistent for ranks in (1, 2, 6)]
    assert excused == [True, True, False]


def test_a_shape_keeps_the_subgroup_cases_or_says_why_not():
    for shape, reason in (((30, 8), None), ((5, 8), "M = 5 must be a multiple of R = ")):
        cases = select("reduce_scatter_add", "cpu", 5, shape=shape)
        split = [found for case, found in cases.items() if case.split != "whole"]
        assert len(split) == 6 and all(reason in each if reason else not each for each in split)


def test_a_view_that_no_input_can_be_is_no_pass():
    cases = select("abs", "cpu", shape=(100,))
    assert all("no input can be" in r for case, r in cases.items() if case.layout == "transposed")


@pytest.mark.parametrize(("soc", "counts"), [("ascend910b", {40}), ("ascend950", {56, 72})])
def test_sim_tries_the_other_models_unless_the_cores_are_fixed(soc, counts):
    other = [case for case in select("all_gather_add", ranks=2, soc=soc) if case.cores]
    assert {case.cores for case in other} == counts and len(other) == 3 * len(counts)
    assert all(case.id.endswith(f"_{case.cores}cores") and case.data_version == 3 for case in other)
    assert not any(c.cores for c in select("all_gather_add", ranks=2, soc=soc, cores=min(counts)))
    ((case, reason),) = select("all_gather_add", "cpu", 2, case_ids=(other[0].id,)).items()
    assert case == other[0] and "but the device is cpu" in reason


def test_large_takes_every_tensor_past_each_power():
    operator = find_operator("all_gather_matmul")
    cases = [case for case in select(operator, "cpu", 2, "l0", large=True) if case.edge]
    tensors = [calls_of(operator, case, (0, 1))[0].on(0).tensors for case in cases]
    for name in ("x1", "x2", "output", "gather_out"):
        assert any(2**31 * 1.05 < each[name].nbytes < 2**31 * 1.2 for each in tensors)
        assert any(each[name].elements > 2**32 * 1.05 for each in tensors)
    assert list(select(operator, "cpu", 2, "l0", case_ids=(cases[0].id,))) == cases[:1]
    limited = select(
        declare(limits={"all": Limits(sizes={"M": (0, 99), "N": (0, 99)})}), large=True
    )
    assert "no valid call was found" in reason_at(limited, "past_2p31_bytes")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_an_id_from_a_run_with_a_dtype_needs_no_flag(dtype):
    operator = declare(limits={"all": Limits(sizes={"N": (3, None)})})
    aimed = {case.id for case in select(operator, dtype=dtype, large=True) if case.data_version > 2}
    assert aimed - {case.id for case in select(operator, large=True)}
    assert {case.id for case in select(operator, case_ids=tuple(aimed))} == aimed


def test_a_large_case_that_does_not_fit_skips_and_a_users_case_ends_the_run(monkeypatch):
    monkeypatch.setattr(capacity, "available_memory", lambda: 2**30)
    options = RunOptions(op="abs", device="cpu", large=True)
    planner = Planner(find_operator("abs"), options, World(read_placement()).group)
    gate, *large = planner.within_host(select_cases(planner.operator, options, "cpu", 1))
    assert not gate.excuse and all("and 1.0 GiB is available" in case.excuse for case in large)
    assert len(large) == 3
    with pytest.raises(UsageError, match="does not fit in memory"):
        planner.within_host([dataclasses.replace(gate, shape=large[0].shape)])


@pytest.mark.parametrize("options", [{"shape": (4, 4)}, {"cases": "table.csv"}])
def test_large_is_not_dropped_in_silence(options):
    with pytest.raises(UsageError, match="cannot go with"):
        select("abs", large=True, **options)


def test_wrapping_off_the_simulator_says_why_it_skips():
    cases = select("all_gather_add", "cpu", 2, "l0", wrap_counters=True)
    assert ["--device sim" in r for case, r in cases.items() if case.sequence == "wrapping"] == [
        True
    ]


SCALAR_FIRST = declare(
    "N",
    (64,),
    shape="N",
    inputs=(Input("scalar", "1"), Input("x", "N")),
    dtype_rows=(
        {"scalar": "float32", "x": "bfloat16", "y": "bfloat16"},
        {"scalar": "float32", "x": "float16", "y": "float16"},
        {"scalar": "float32"},
        {"scalar": "int64", "x": "int32", "y": "int32"},
    ),
)


def dtype_of_x(operator, case):
    return calls_of(operator, case, (0,))[0].on(0).tensors["x"].dtype


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int32"])
def test_dtype_names_the_data_when_a_scalar_comes_first(dtype):
    cases = select(SCALAR_FIRST, level="all", dtype=dtype)
    assert {case.level for case in cases} == {"l0", "l1", "l2"}
    assert {dtype_of_x(SCALAR_FIRST, case) for case in cases} == {dtype}
    assert {c.id for c in cases if c.level == "l1" and not c.cores} < {
        c.id for c in select(SCALAR_FIRST)
    }


def test_a_users_case_may_name_the_datas_dtype_too():
    assert dtype_of_x(SCALAR_FIRST, make_case(SCALAR_FIRST, (4,), "fp16")) == "float16"
    with pytest.raises(UsageError, match="takes bfloat16 or float16 or float32 or int32 or int64"):
        select(SCALAR_FIRST, dtype="int8")


def test_rows_that_no_scenario_has_still_run():
    listed = dataclasses.replace(SCALAR_FIRST, scenarios=lambda: [Scenario(shape=(8,), gate=True)])
    dtypes = {dtype_of_x(listed, case) for case, reason in select(listed).items() if not reason}
    assert dtypes == {"float16", "bfloat16", "float32", "int32"}


def test_a_gate_in_a_dtype_that_was_dropped_runs_in_the_others():
    gate = Scenario(shape=(8, 8), gate=True, dtype="float16")
    cases = select(declare(dtypes=("float32",), scenarios=lambda: [gate]), level="l0")
    assert [case.dtype for case in cases] == ["float32"]


def test_a_variant_inherits_only_the_fixed_names_that_it_has():
    attributes = (Attribute("a", 1), Attribute("b", 1))
    base = declare(attributes=attributes, fixed_per_communicator=("a", "b", "N"))
    assert base.variant("less", attributes=attributes[1:]).fixed_per_communicator == ("b", "N")
    with pytest.raises(UsageError, match="unknown name in fixed_per_communicator 'c'"):
        declare(fixed_per_communicator=("c",))
