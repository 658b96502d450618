import dataclasses
import json

import pytest

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import DATA_KINDS, Case
from comm_ops.cases.custom import make_case
from comm_ops.cases.invalid import mistakes_in
from comm_ops.cases.selection import select_cases, skip_reason
from comm_ops.declaration import Input, Operator, Output, find_operator, list_operators
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions


def select(op, ranks=2, device="cpu", **options):
    return select_cases(find_operator(op), RunOptions(op=op, **options), device, ranks)


def test_the_accuracy_matrix_covers_its_edges():
    cases = select("all_gather_add", level="l1")
    assert len(cases) >= 180
    for dtype in ("float16", "bfloat16", "float32"):
        own = [case for case in cases if case.dtype == dtype]
        assert {case.data for case in own} >= set(DATA_KINDS)
        assert {case.shape[1] for case in own} >= {0, 1, 15, 16, 17, 127, 128, 129, 251}
        assert {case.shape for case in own} >= {(1, 1), (240, 256)}
        assert any(case.shape[1] * 2 > 253952 for case in own), "no row is larger than every UB"
        assert {case.layout for case in own} == {"contiguous", "transposed", "sliced", "offset"}
        assert len({case.sequence for case in own}) == 6
        assert any(0 not in case.groups(2)[-1] for case in own)


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
@pytest.mark.parametrize("operator", list_operators(), ids=lambda operator: operator.name)
def test_every_operator_gets_valid_cases_with_distinct_ids(operator, ranks):
    cases = select(operator.name, ranks, level="all")
    assert len({case.id for case in cases}) == len(cases)
    assert sum(case.level == "l2" for case in cases) >= 20
    for case in cases:
        assert case.id.startswith(f"{case.level}_")
        for members in case.groups(ranks):
            operator.sizes_of(case.shape, len(members))


def test_a_case_survives_json():
    for case in select("matmul_all_reduce_add_rms_norm", level="all", seed=7):
        assert Case.from_json(json.loads(json.dumps(case.to_json()))) == case


@pytest.mark.parametrize(
    "change",
    [
        {"dtype": "fp7"},
        {"data": "noise"},
        {"shape": [-1]},
        {"layout": 3},
        {"ranges": {"a": [2, 1]}},
    ],
)
def test_a_damaged_case_is_refused(change):
    with pytest.raises(UsageError):
        Case.from_json({**select("all_gather_add")[0].to_json(), **change})


def test_an_id_depends_only_on_what_the_case_is():
    ids = [case.id for case in select("all_gather_add", level="all")]
    simulated = select("all_gather_add", 2, "sim", level="all", seed=5)
    assert ids == [case.id for case in simulated if not case.cores]
    assert ids[0] == select("all_gather_add", 8)[0].id == "l0_240x256_fp16_varied_in_a_row"


def test_shape_and_dtype_give_one_case_and_narrow_the_matrix():
    (case,) = select("matmul_all_reduce", shape=(3, 5, 7), dtype="bfloat16")
    assert (case.shape, case.dtype, case.absent) == ((3, 5, 7), "bfloat16", ())
    matrix = select("all_gather_add", level="l1", shape=(3, 5), dtype="float32")
    assert {(case.shape, case.dtype) for case in matrix} == {((3, 5), "float32")}
    assert {case.data for case in matrix} >= set(DATA_KINDS)


def test_a_case_is_found_by_its_id_alone():
    wanted = "l1_1x1_fp16_wide"
    assert [case.id for case in select("all_gather_add", case_ids=(wanted,))] == [wanted]
    with pytest.raises(UsageError, match=f"Did you mean {wanted}"):
        select("all_gather_add", case_ids=(wanted + "r",))


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("all_gather_add", {"shape": (4,)}, "must have 2 dimensions"),
        ("all_gather_add", {"dtype": "int8"}, "not int8"),
        ("matmul_reduce_scatter", {"shape": (3, 4, 4)}, "multiple of R = 2"),
        ("all_gather_add", {"shape": (4, 4), "cases": "table.csv"}, "cannot go with --shape"),
    ],
)
def test_options_that_make_no_case_are_refused(op, options, message):
    with pytest.raises(UsageError, match=message):
        select(op, **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"attributes": {"epsilon": 2}}, "between 0 and 1"),
        ({"attributes": {"epsilon": "small"}}, "of type float"),
        ({"attributes": {"epsilom": 0.1}}, "Did you mean epsilon"),
        ({"absent": ["gamma"]}, "unknown optional input 'gamma'"),
        ({"data": "unifrom"}, "Did you mean uniform"),
    ],
)
def test_a_users_case_is_checked_against_the_declaration(fields, message):
    operator = find_operator("matmul_all_reduce_add_rms_norm")
    with pytest.raises(UsageError, match=message):
        make_case(operator, (2, 3, 4), "fp16", **fields)


def test_a_devices_limits_skip_with_the_reason_but_do_not_bind_python():
    operator = find_operator("matmul_reduce_scatter")
    case = make_case(operator, (4, 256, 4), "fp16", absent=["bias"])

    def reason(impl="aclnn", ranks=2, **changes):
        changed = dataclasses.replace(case, **changes)
        return skip_reason(operator, changed, impl, "npu", "ascend910b", ranks)

    assert reason() is None
    assert "K must be at least 256, not 8" in reason(shape=(4, 8, 4))
    assert "bias cannot be given" in reason(absent=())
    assert "rank count must be 2 or 4 or 8" in reason(ranks=1)
    assert reason("unfused", shape=(4, 8, 4), absent=()) is None
    assert "--impl aclnn" in reason("unfused", invalid="x1_null")


def test_most_of_the_matrix_lies_within_the_cards_limits():
    operator = find_operator("all_gather_matmul")
    cases = [case for case in select(operator.name, level="l1") if case.dtype != "float32"]
    runs = [skip_reason(operator, case, "aclnn", "npu", "ascend910b", 2) is None for case in cases]
    assert sum(runs) >= 80


def test_a_shape_that_is_still_valid_is_no_mistake():
    operator = find_operator("matmul_all_reduce")
    case = Case(op=operator.name, level="l2", shape=(4, 8, 6), dtype="float16", data="exact")
    found = mistakes_in(calls_of(operator, case, (0, 1))[0], 0)
    assert "bias_null" not in found and found["x1_null"].codes == (161001,)
    assert found["x2_axis0_longer"].codes_on("cpu") == (161002,)
    assert found["x2_axis0_longer"].codes_on("sim") == (161002, 561002)


@pytest.mark.parametrize(("rule", "sample"), [("M, 4", (8, 4)), ("1", (1,))])
def test_an_axis_whose_rule_is_a_number_keeps_its_length(rule, sample):
    tensors = {"inputs": (Input("x", rule),), "outputs": (Output("y", rule),)}
    operator = Operator(name="fixed", sample=sample, **tensors)
    cases = select_cases(operator, RunOptions(op="fixed", level="l1"), "cpu", 1)
    assert {case.shape[-1] for case in cases} == {sample[-1]}
