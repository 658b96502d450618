"""What the shipped operators declare for cards. The figures are those of CANN 8.5.0 and 9.0.0."""

import dataclasses

import pytest

from comm_ops.cases.calls import calls_of
from comm_ops.cases.custom import make_case
from comm_ops.cases.selection import select_cases, skip_reason
from comm_ops.declaration import Limits, find_operator, list_operators
from comm_ops.declaration.cards import undocumented_ranks
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError
from comm_ops.harness.card_limits import gap_in
from comm_ops.harness.leniency import limits_are_exact
from comm_ops.options import RunOptions

A2, A3, A5 = "ascend910b", "ascend910_93", "ascend950"
DISPATCH, COMBINE = "moe_distribute_dispatch_v2", "moe_distribute_combine_v2"
OUT, BACK = "allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv"
COMMUNICATING = [each for each in list_operators() if each.communicates]
each_operator = pytest.mark.parametrize("operator", COMMUNICATING, ids=lambda each: each.name)


def cases_of(operator, soc, ranks, level="l0"):
    return select_cases(operator, RunOptions(op=operator.name, soc=soc, level=level), "npu", ranks)


def reason(name, soc, ranks, shape=None, device="npu", **fields):
    operator = find_operator(name)
    case = make_case(operator, shape, "fp16", **fields) if shape else None
    case = case or cases_of(operator, soc, ranks)[0]
    return skip_reason(operator, case, "aclnn", device, soc, ranks)


def moe_call(name, soc, ranks, shape, **fields):
    operator = find_operator(name)
    case = make_case(operator, shape, "fp16", **fields)
    return calls_of(operator, case, tuple(range(ranks)), "npu", soc)[0].steps[-1].on(0)


@each_operator
@pytest.mark.parametrize("soc", SOCS)
def test_every_operator_states_its_rank_counts_for_every_chip(operator, soc):
    limits = operator.limits[f"npu/{soc}"]
    assert limits.unsupported or 8 in limits.ranks


@each_operator
def test_only_ascend910b_needs_one_host(operator):
    if not operator.limits[f"npu/{A2}"].unsupported:
        assert "needs its 8 cards in one host, not in 2" in operator.excludes_hosts("npu", A2, 8, 2)
    assert operator.excludes_hosts("npu", A2, 8, 1) is None
    for device, soc in (("npu", A3), ("npu", A5), ("sim", A2), ("cpu", None)):
        assert operator.excludes_hosts(device, soc, 8, 2) is None


def test_canns_moe_pair_spans_whole_hosts_and_ours_does_not():
    assert find_operator(COMBINE).excludes_hosts("npu", A2, 16, 2) is None
    assert find_operator("window_combine").excludes_hosts("npu", A2, 16, 2)


@pytest.mark.parametrize("value", ["yes", 8, None, ("8",)])
def test_one_host_takes_a_bool_or_rank_counts(value):
    with pytest.raises(UsageError, match="one_host must be True, False or rank counts"):
        Limits(one_host=value)


def test_a_card_skips_rank_counts_that_the_simulator_runs():
    assert "must be 1 or 2 or 4 or 8, not 3" in reason("all_gather_add", A2, 3)
    assert reason("add_all_reduce", A5, 1) is None
    assert reason("all_gather_add", A2, 3, device="sim") is None
    assert reason("all_gather_add", A3, 16) is None


def test_what_ascend950_lacks_is_skipped():
    assert "no peer windows" in reason("window_combine", A5, 2)
    assert "does not have" in reason("matmul_all_reduce_add_rms_norm", A5, 2)
    assert reason("window_combine", A5, 2, device="sim") is None


def test_the_window_pair_stays_exact_on_cards():
    options = RunOptions(op="window_dispatch", device="npu", soc=A2)
    assert limits_are_exact(find_operator("window_dispatch"), options)


def test_an_undocumented_rank_count_is_told_with_its_source():
    declared = find_operator("matmul_all_reduce")
    silent = declared.variant("silent")
    assert undocumented_ranks(declared, A2, 1) is undocumented_ranks(silent, A3, 16) is None
    assert undocumented_ranks(find_operator("abs"), A2, 3) is None
    assert undocumented_ranks(declared, A2, 3) == (
        "on an ascend910b card, matmul_all_reduce is declared for 1 or 2 or 4 or 8 ranks, not 3"
    )
    assert undocumented_ranks(silent, A2, 1) == (
        "on an ascend910b card, Hccl's server is documented for 2 or 4 or 8 ranks, not 1"
    )


@pytest.mark.parametrize("name", ["matmul_allto_all", "allto_all_matmul"])
def test_the_all_to_all_operators_need_the_default_window_on_ascend910b(name):
    operator = find_operator(name)
    call = calls_of(operator, cases_of(operator, A2, 2)[0], (0, 1), "npu", A2)[0].on(0)
    assert (call.window_bytes("npu", A2), call.window_bytes("npu", A3)) == (200 * 2**20, 0)


def test_moe_limits_by_chip():
    assert reason(COMBINE, A2, 2) is reason(COMBINE, A2, 8, (8, 1024, 2, 512)) is None
    assert "not 12" in reason(COMBINE, A2, 12)
    assert "E must be at most 1024" in reason(COMBINE, A5, 2, (8, 1024, 2, 1026))
    first = {"attributes": {"comm_alg": "fullmesh_v1"}}
    assert reason(COMBINE, A3, 2, (8, 1024, 2, 8), **first) is None
    assert "comm_alg must be ''" in reason(COMBINE, A5, 2, (8, 1024, 2, 8), **first)


@pytest.mark.parametrize(
    ("shape", "fits"),
    [((256, 1024, 12, 16), True), ((257, 1024, 12, 16), False), ((256, 1024, 13, 16), False)],
)
def test_fullmesh_v2_takes_less(shape, fits):
    fields = {"attributes": {"comm_alg": "fullmesh_v2"}, "absent": ["scales", "x_active_mask"]}
    expected = None if fits else "on npu, fullmesh_v2 takes at most 256 tokens and top-12"
    assert reason(DISPATCH, A3, 2, shape, **fields) == expected


def test_the_simulator_still_takes_what_later_moe_sources_do():
    assert reason(COMBINE, A5, 2, (8, 1024, 2, 2048), "sim") is None
    fields = {"attributes": {"comm_alg": "fullmesh_v2"}, "absent": ["scales", "x_active_mask"]}
    for soc in (A3, A5):
        assert reason(DISPATCH, soc, 2, (257, 1024, 13, 16), "sim", **fields) is None


def test_ascend950_needs_a_mebibyte_more():
    call = moe_call(DISPATCH, A5, 16, (128, 7168, 8, 256))
    assert call.window_bytes("npu", A5) == 957 * 2**20


def test_the_counts_on_ascend910b_are_as_long_as_torch_npus(monkeypatch):
    def counts(**attributes):
        call = moe_call(COMBINE, A2, 16, (8, 1024, 2, 32), attributes=attributes)
        return call.tensors["ep_send_counts"].shape

    monkeypatch.delenv("HCCL_INTRA_PCIE_ENABLE", raising=False)
    assert counts() == (32,)
    assert counts(comm_alg="hierarchy") == (32 + 2 * 128 * 2 * 2,)


def test_two_variables_choose_hierarchy_on_ascend910b(monkeypatch):
    monkeypatch.setenv("HCCL_INTRA_PCIE_ENABLE", "1")
    monkeypatch.setenv("HCCL_INTRA_ROCE_ENABLE", "0")
    plain = ["scales", "x_active_mask"]
    call = moe_call(DISPATCH, A2, 16, (9, 1024, 2, 32), absent=plain)
    assert call.excluded("npu", A2) is None
    assert call.tensors["ep_recv_counts"].shape == (32 + 2 * 144 * 2 * 2,)
    assert call.window_bytes("npu", A2) > 104 * 2**20
    bare = moe_call(DISPATCH, A2, 16, (9, 1024, 2, 32), absent=[*plain, "expert_scales"])
    assert "hierarchy needs expert_scales" in bare.excluded("npu", A2)


def test_canns_moe_pair_takes_less_before_9_on_ascend910b():
    operator, both = find_operator(COMBINE), {DISPATCH, COMBINE}

    def gap(ranks, experts, release, soc=A2, built_in=both):
        case = make_case(operator, (8, 1024, 2, experts), "fp16")
        return gap_in(operator, case, built_in, soc, release, ranks)

    assert gap(8, 16, (8, 5)).startswith("for CANN's own operator before 9.0, the rank count")
    assert "L must be at most 24, not 25" in gap(16, 400, (8, 5))
    assert gap(8, 16, (8, 5), built_in={DISPATCH})
    assert gap(16, 384, (8, 5)) is gap(8, 16, (9, 0)) is gap(8, 16, None) is None
    assert gap(8, 16, (8, 5), soc=A3) is gap(8, 16, (8, 5), built_in=()) is None


@pytest.mark.parametrize(
    ("name", "soc", "skipped", "tried"),
    [
        ("all_gather_matmul", A2, "gather_out_axis0_shorter", "output_axis0_shorter"),
        ("all_gather_matmul", A5, "output_extra_axis", "gather_out_axis0_shorter"),
        ("matmul_reduce_scatter", A3, "M_not_divided_by_ranks_up", "output_axis1_shorter"),
        ("matmul_reduce_scatter", A5, "output_for_1_ranks", "M_not_divided_by_ranks_up"),
        ("matmul_allto_all", A3, "x2_null", "x1_null"),
        ("allto_all_matmul", A2, "alltoall_out_axis0_shorter", "alltoall_out_extra_axis"),
        (OUT, A5, "gmm_y_axis1_shorter", "send_counts_negative"),
        (BACK, A5, "send_counts_negative", "y_axis1_shorter"),
        (DISPATCH, A3, "expand_x_axis0_shorter", "x_axis0_shorter"),
        (DISPATCH, A2, "x_axis0_shorter", "x_axis1_shorter"),
        (COMBINE, A5, "out_dtype_negative", "x_out_axis0_shorter"),
        (COMBINE, A2, "x_out_axis0_shorter", "expand_x_extra_axis"),
    ],
)
def test_l2_leaves_out_what_canns_own_operator_does_not_refuse(name, soc, skipped, tried):
    operator = find_operator(name)
    cases = {case.invalid: case for case in cases_of(operator, soc, 2, "l2")}
    assert gap_in(operator, cases[skipped], {name}, soc, (9, 0), 2).startswith("CANN's own")
    assert gap_in(operator, cases[tried], {name}, soc, (9, 0), 2) is None
    assert gap_in(operator, cases[skipped], (), soc, (9, 0), 2) is None
    for gap in operator.builtin_gaps:
        for pattern in gap.mistakes:
            alone = dataclasses.replace(gap, mistakes=(pattern,))
            # An empty tensor has no length to change.
            assert "tp_" in pattern or any(map(alone.misses, cases)), pattern


@pytest.mark.parametrize("name", [OUT, BACK])
def test_the_grouped_operators_limits_by_chip(name):
    assert "does not have" in reason(name, A2, 8)
    assert "must be 8 or 16" in reason(name, A3, 4)
    assert reason(name, A3, 8) is reason(name, A5, 2) is None
    assert "must have 1 to" in reason(name, A5, 2, (0, 8, 8, 2))
    assert reason(name, A5, 2, (1, 8, 8, 2)).endswith("2 to 8 rows for each of mm_x's 1, not 1")
    assert (reason(name, A5, 2, (8, 8, 8, 48)) is None) == (name == OUT)
    plain = {"absent": ["mm_x", "mm_weight"], "attributes": {"trans_mm_weight": True}}
    assert "trans_mm_weight needs mm_weight" in reason(name, A5, 2, (8, 8, 8, 2), **plain)


@pytest.mark.parametrize("name", [OUT, BACK])
def test_canns_grouped_operators_take_less_before_9(name):
    operator = find_operator(name)

    def gap(shape, release=(8, 5), soc=A3):
        return gap_in(operator, make_case(operator, shape, "fp16"), {name}, soc, release, 8)

    assert "2 MiB each way" in gap((1024, 7168, 8, 4))
    assert "L must be at most 32" in gap((2048, 7168, 8, 33))
    assert "from 9.0 on" in gap((2048, 7168, 8, 4), soc=A5)
    assert gap((2048, 7168, 8, 4)) is gap((8, 8, 8, 4), (9, 0)) is None


def test_all_gather_matmul_counts_the_rows_of_its_output_only_from_9_on():
    operator = find_operator("all_gather_matmul")
    cases = {case.invalid: case for case in cases_of(operator, A2, 2, "l2")}
    for mistake in ("x1_axis0_longer", "output_for_1_ranks", "all_for_3_ranks"):
        assert "before 9.0" in gap_in(operator, cases[mistake], {operator.name}, A2, (8, 5), 2)
        assert gap_in(operator, cases[mistake], {operator.name}, A2, (9, 0), 2) is None


def test_another_build_has_none_of_canns_gaps():
    assert find_operator("window_combine").builtin_gaps == ()


@pytest.mark.parametrize(
    "name",
    [
        *("all_gather_matmul", "matmul_reduce_scatter", "matmul_all_reduce"),
        *("matmul_all_reduce_add_rms_norm", "quant_matmul_all_reduce"),
    ],
)
def test_canns_matmuls_get_transposed_views_but_none_with_gaps(name):
    operator = find_operator(name)
    reasons = {"transposed": set(), "sliced": set()}
    for case in cases_of(operator, A2, 2, "l1"):
        if case.layout in reasons:
            reasons[case.layout].add(skip_reason(operator, case, "aclnn", "npu", A2, 2))
    assert None in reasons["transposed"] and None not in reasons["sliced"]
    assert "on npu, a view must have no gaps" in reasons["sliced"]
