"""Faults that only an edge, another core count, a wrong multiple or a wrapping counter shows."""

import re
from pathlib import Path

import pytest
from support.planted_moe.commands import comm_ops

from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.options import RunOptions

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("planted_edges")]

PROJECT = Path(__file__).with_name("project")
WIDEST = "l1_5x8192_fp32_uniform_greatest_N"
FEWER_CORES = "l1_64x8_fp32_uniform_in_a_row_40cores"
TOO_WIDE = "l2_64x8_fp32_past_greatest_N"


def gather(folder, *flags, fault="none", plan="", **variables):
    words = ("run", "window_gather", "--project", PROJECT, "--nproc", 2, *flags)
    return comm_ops(*words, cwd=folder, PLANTED_FAULT=fault, PLANTED_PLAN=plan, **variables)


def named(*case_ids):
    return [word for each in case_ids for word in ("--case", each)]


def with_verdict(run, verdict):
    return {c["id"]: c.get("reason") for c in run.report["cases"] if c["verdict"] == verdict}


def test_a_sound_kernel_passes_at_every_edge(tmp_path):
    run = gather(tmp_path, "--level", "all", "--strict", plan="exact")
    assert run.status == 0, run.output
    passed = " ".join(with_verdict(run, "pass"))
    for part in (WIDEST, TOO_WIDE, "least_window", "greatest_layout", "40cores", "y_for_4_ranks"):
        assert part in passed, part


def test_a_limit_that_overflows_ub_fails(tmp_path):
    run = gather(tmp_path, *named("l0_64x8_fp32_varied_in_a_row", WIDEST), fault="fills_ub")
    assert run.status and [*with_verdict(run, "error")] == [WIDEST], run.output
    assert "ub-overflow" in run.output


@pytest.mark.parametrize(("fault", "case"), [("limit_short", WIDEST), ("limit_long", TOO_WIDE)])
def test_a_limit_that_is_one_off_fails_only_if_it_is_exact(tmp_path, fault, case):
    cases = named("l0_64x8_fp32_varied_in_a_row", case)
    run = gather(tmp_path, *cases, fault=fault)
    assert run.status == 0 and [*with_verdict(run, "skip")] == [case], run.output
    assert ("warning" in run.output) == (fault == "limit_short")
    run = gather(tmp_path, *cases, fault=fault, plan="exact")
    assert run.status == 1 and [*with_verdict(run, "fail")] == [case], run.output


def test_an_edge_that_needs_a_larger_window_than_the_users_skips(tmp_path):
    corner = "l1_64x8192_fp32_uniform_greatest_together"
    run = gather(tmp_path, *named(WIDEST, corner), HCCL_BUFFSIZE="1")
    assert run.status == 0 and "HCCL_BUFFSIZE" in with_verdict(run, "skip")[corner], run.output


def test_a_kernel_that_assumes_48_cores_fails_and_replays(tmp_path):
    run = gather(tmp_path, *named("l0_64x8_fp32_varied_in_a_row", FEWER_CORES), fault="48_cores")
    failed = [*with_verdict(run, "fail")]
    assert failed == [FEWER_CORES], run.output
    bundle = re.search(r"comm-ops replay (\S+)", run.output)[1]
    again = comm_ops("replay", bundle, "--alone", cwd=tmp_path, PLANTED_FAULT="48_cores")
    assert again.status == 1 and [*with_verdict(again, "fail")] == failed[:1], again.output
    fixed = gather(tmp_path, *named(failed[0]), "--cores", 48, fault="48_cores")
    assert fixed.status == 2 and "for 40 cores, but --cores is 48" in fixed.output


def test_the_other_core_count_reaches_a_kernel_through_pytorch(tmp_path):
    cases = named("l0_64x8_fp32_varied_in_a_row", FEWER_CORES)
    run = gather(tmp_path, *cases, "--impl", "torch", fault="48_cores")
    assert [*with_verdict(run, "fail")] == [FEWER_CORES], run.output


def test_only_a_wrong_multiple_shows_a_check_that_divides(tmp_path):
    run = gather(tmp_path, "--level", "l2", fault="any_multiple")
    failed = {each.removeprefix("l2_64x8_fp32_") for each in with_verdict(run, "fail")}
    assert {"y_for_1_ranks", "y_for_3_ranks", "y_for_4_ranks", "rank_size_for_4_ranks"} <= failed
    assert "y_axis0_longer" not in failed


def test_a_changed_value_shares_the_communicator_unless_it_is_declared_fixed(tmp_path):
    """The first test passes the same case with `fixed_per_communicator`."""
    other = "l1_64x8_fp32_uniform_layout_3_greatest_layout"
    cases = named("l0_64x8_fp32_varied_in_a_row", other)
    assert [*with_verdict(gather(tmp_path, *cases, plan="shared"), "fail")] == [other]


def test_only_the_counter_that_cannot_wrap_fails(tmp_path):
    run = gather(tmp_path, "--level", "l1", "--cores", 48, plan="wrapping")
    sound, signed, ring, host, none = (c for c in run.report["cases"] if "wrapping" in c["id"])
    assert [*with_verdict(run, "fail")] == [signed["id"]], run.output
    assert sound["verdict"] == "pass"
    assert (
        2**32 < int(re.search(r"would in (\d+) calls", sound["ranks"][0]["note"])[1]) < 2**32 + 99
    )
    assert re.search(r"the counter at byte \d+ of rank \d's window passes 2\^31", run.output)
    assert "moved to just under 2^10" in ring["reason"]
    assert "set from a counter outside the window" in host["reason"]
    assert "no word of the windows advances" in none["reason"]


def copy_through(folder, *flags, **variables):
    words = ("run", "copy_through", "--project", PROJECT, "--nproc", 1, *flags)
    return comm_ops(*words, cwd=folder, **variables)


def large_case(dtype, edge):
    operator = find_operator("copy_through", str(PROJECT))
    cases = select_cases(operator, RunOptions(op=operator.name, large=True, dtype=dtype), "sim", 1)
    return next(case.id for case in cases if case.edge == edge)


@pytest.mark.soak
def test_a_sound_kernel_passes_past_2_to_the_31_bytes(tmp_path):
    run = copy_through(tmp_path, *named(large_case("float32", "past_2p31_bytes")))
    assert run.status == 0, run.output


@pytest.mark.soak
def test_a_32_bit_offset_fails_only_past_2_to_the_31_elements(tmp_path):
    case = large_case("int8", "past_2p31_bytes")
    cases = named("l0_4096_int8_varied_in_a_row", case)
    run = copy_through(tmp_path, *cases, PLANTED_FAULT="narrow")
    assert run.status and len(with_verdict(run, "pass")) == 1, run.output
    assert "out-of-bounds" in run.output
