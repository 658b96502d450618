"""Faults in the Ascend C of window_dispatch and window_combine, on the simulator."""

import re

import pytest
from support.planted_moe import kernels
from support.planted_moe.commands import comm_ops

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("planted_moe_kernels")]

PLAIN = ("--shape", "4x64x2x4")


def run(fault, op, *flags, cwd):
    words = ("run", op, "--device", "sim", "--nproc", 2, "--project", kernels.project(), *flags)
    run = comm_ops(*words, cwd=cwd, PLANTED_FAULT=fault)
    assert run.status == 1, run.output
    return run


def test_a_flag_that_is_not_cleared_loses_tokens_in_the_third_round(tmp_path):
    failed = run("flag_not_cleared", "window_dispatch", *PLAIN, "--no-sanitize", cwd=tmp_path)
    assert {mismatch["call"] for mismatch in failed.of_ranks("mismatches")} == {2}
    assert re.search(r"token \d of rank \d never reached expert \d", failed.output), failed.output


def test_the_sanitizer_names_a_flag_that_is_not_cleared(tmp_path):
    failed = run("flag_not_cleared", "window_dispatch", *PLAIN, cwd=tmp_path)
    assert "error [stale-flag]" in failed.output, failed.output


def test_a_wrong_expert_offset_loses_the_later_experts_tokens(tmp_path):
    failed = run("wrong_expert_offset", "window_dispatch", *PLAIN, cwd=tmp_path)
    assert set(re.findall(r"of rank \d never reached expert (\d)", failed.output)) == {"1", "3"}


def test_a_cast_that_truncates_fails_only_the_quantised_case(tmp_path):
    failed = run("cast_truncates", "window_dispatch", cwd=tmp_path)
    assert [case["verdict"] for case in failed.report["cases"]] == ["pass", "fail"]
    assert re.search(r"of rank \d reached expert \d rounded towards zero", failed.output)


def test_a_row_in_the_wrong_slot_gets_another_experts_weight(tmp_path):
    failed = run("rows_return_to_the_wrong_slot", "window_combine", *PLAIN, cwd=tmp_path)
    words = r"token 0 of rank 0 got the row of expert \d with .*: that is the weight of expert \d"
    assert re.search(words, failed.output), failed.output
