"""What a user of the MoE pair types: both forms of --impl, a replay, and HCCL_BUFFSIZE."""

import re
import shlex
from pathlib import Path

import pytest
from support.planted_moe import kernels
from support.planted_moe.catalog import COMBINE, DISPATCH
from support.planted_moe.commands import comm_ops

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("moe_commands")]

# The two steps share a hand-over layout of their own, so each fails beside any other partner.
FUNCTIONS = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from support.planted_moe import faults, variants

def as_function(step):
    return lambda *inputs, **keywords: step(*inputs, **keywords)

{DISPATCH} = as_function(variants.HandsOverByColumn())
{COMBINE} = as_function(variants.TakesAnotherHandOver())
swaps = as_function(faults.SwapsTheWeights())
"""


def run_functions(folder, impl):
    (folder / "mine.py").write_text(FUNCTIONS)
    words = ("run", COMBINE, "--device", "cpu", "--nproc", 2, "--shape", "4x64x2x4")
    return comm_ops(*words, "--impl", impl, cwd=folder)


def test_a_file_gives_every_step_of_the_chain(tmp_path):
    run = run_functions(tmp_path, "mine.py")
    assert run.status == 0, run.output
    assert f"for {DISPATCH}, ran: " in run.output and "the unfused form" not in run.output


def test_a_function_replaces_combine_alone_and_its_failure_replays(tmp_path):
    run = run_functions(tmp_path, "mine.py:swaps")
    assert run.status == 1, run.output
    assert {mismatch["output"] for mismatch in run.of_ranks("mismatches")} == {"x_out"}
    assert re.search(r"token \d of rank \d got the row of expert \d with weight", run.output)

    (command,) = re.findall(r"replay: comm-ops (.*)", run.output)
    (tmp_path / "elsewhere").mkdir()
    replayed = comm_ops(*shlex.split(command), cwd=tmp_path / "elsewhere")
    assert replayed.status == 1, replayed.output
    assert replayed.of_ranks("mismatches") == run.of_ranks("mismatches")


def test_the_chain_passes_where_most_rows_are_never_written(tmp_path):
    words = ("run", "window_combine", "--device", "sim", "--nproc", 2, "--shape", "96x4096x2x4")
    run = comm_ops(*words, "--dtype", "float16", cwd=tmp_path)
    assert run.status == 0, run.output


def run_large(folder, **variables):
    words = ("run", "window_dispatch", "--device", "sim", "--nproc", 2, "--shape", "4x64x2x4")
    return comm_ops(*words, "--project", kernels.project_with_far_data(), cwd=folder, **variables)


def test_the_window_is_made_as_large_as_a_case_needs(tmp_path):
    run = run_large(tmp_path)
    assert run.status == 0, run.output
    assert "HCCL_BUFFSIZE was set to 257 MB" in run.output


def test_a_window_that_is_set_too_small_is_named_with_the_need(tmp_path):
    run = run_large(tmp_path, HCCL_BUFFSIZE="200")
    assert run.status == 2, run.output
    assert "needs HCCL_BUFFSIZE of at least 257 MB, but it is set to 200" in run.output
