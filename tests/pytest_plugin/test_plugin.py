"""Real pytest runs in a project of a user's own."""

import os
import re
import subprocess
import sys

import pytest
from support import troubled_project as troubled

from comm_ops.declaration.catalog import bundled_root
from comm_ops.devices import cann

TABLE_SUITE = '"all_gather_add", cases="../cases.csv"'
needs_no_card = pytest.mark.skipif(cann.driver_present(), reason="this host has an Ascend driver")


def run_pytest(root, suite, *flags):
    """The exit status and the output."""
    (root / "tests").mkdir(exist_ok=True)
    (root / "pytest.ini").touch()
    (root / "tests/test_op.py").write_text(
        f"from comm_ops.pytest_plugin import operator_tests\ntest_op = operator_tests({suite})\n"
    )
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    own = {"PYTHONPATH": str(bundled_root()), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "comm_ops.pytest_plugin.plugin"]
    command += ["--strict-markers", f"--basetemp={root / 'temporary'}", *flags]
    done = subprocess.run(command, cwd=root, env=kept | own, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def outcomes(output):
    found = re.findall(r"test_op\[(\w+)-\d+ranks-l1_(\d+x\d+)\S* (PASSED|FAILED|SKIPPED)", output)
    return {(device, shape): outcome for device, shape, outcome in found}


def collected(root, suite, *flags):
    status, output = run_pytest(root, suite, "--collect-only", "-q", *flags)
    assert status == 0, output
    return re.findall(r"test_op\[(.*)\]", output)


@needs_no_card
@pytest.mark.multidevice
def test_ranks_start_once_and_again_after_a_crash(tmp_path):
    shapes = (troubled.FINE, troubled.WRONG, troubled.CRASHES, "6x8", "8x8")
    status, output = run_pytest(troubled.make_project(tmp_path, *shapes), TABLE_SUITE, "-v", "-rs")
    expected = ("PASSED", "FAILED", "FAILED", "PASSED", "PASSED")
    assert status == 1
    assert outcomes(output) == {("cpu", s): o for s, o in zip(shapes, expected, strict=True)}
    assert troubled.ranks_started(tmp_path) == 2 * 2
    assert "rank 1: output c" in output and "replay: comm-ops replay" in output
    assert "SIGABRT" in output


@pytest.mark.multidevice
def test_only_the_selected_cases_run_and_a_skip_says_why(tmp_path):
    troubled.make_project(tmp_path, troubled.CRASHES, troubled.FINE)
    rows = (tmp_path / "cases.csv").read_text().replace("data", "data,ranks")
    (tmp_path / "cases.csv").write_text(rows + "\nall_gather_add,9x8,fp32,,4")
    status, output = run_pytest(tmp_path, TABLE_SUITE, "-v", "-rs", "-k", "not 7x8", "--nproc=3")
    assert status == 0, output
    assert outcomes(output) == {("cpu", troubled.FINE): "PASSED", ("cpu", "9x8"): "SKIPPED"}
    assert "the case is for 4 ranks, not 3" in output and troubled.ranks_started(tmp_path) == 3


@pytest.mark.multidevice
def test_a_job_that_cannot_start_fails_every_node_with_the_cause(tmp_path):
    troubled.make_project(tmp_path, troubled.FINE, "6x8")
    (tmp_path / "golden/all_gather_add.py").write_text("import numpy as np\nnp.no_such_thing\n")
    status, output = run_pytest(tmp_path, TABLE_SUITE, "-v")
    assert (status, list(outcomes(output).values())) == (1, ["FAILED"] * 2)
    assert "all_gather_add.py:2: AttributeError" in output


@pytest.mark.multidevice
@pytest.mark.needs("pytest-xdist")
def test_xdist_workers_share_one_job(tmp_path):
    troubled.make_project(tmp_path, *(f"{rows}x8" for rows in range(8, 14)))
    status, output = run_pytest(tmp_path, TABLE_SUITE, "-p", "xdist.plugin", "-n", "2")
    assert (status, troubled.ranks_started(tmp_path)) == (0, 2), output


@needs_no_card
def test_a_missing_card_skips_unless_it_was_asked_for(tmp_path):
    suite = '"abs", level="l0"'
    status, output = run_pytest(tmp_path, suite, "-k", "npu", "-rs")
    assert status == 0 and re.search(r"SKIPPED .*CANN", output), output
    assert collected(tmp_path, '"all_gather_add"', "-k", "npu", "-m", "multidevice") == ["npu"]
    status, output = run_pytest(tmp_path, suite, "--device", "npu")
    assert status == 1 and "CANN" in output and "passed" not in output


def test_nodes_are_by_device_and_case_and_soaks_wait_to_be_named(tmp_path):
    suite = '"all_gather_add", sample={"sim": 12}, soak_ranks=(3,)'
    quick = collected(tmp_path, suite, "-m", "multidevice", "-k", "l1_")
    by_device = {
        name: [n for n in quick if n.startswith(f"{name}-2ranks-l1_")] for name in ("cpu", "sim")
    }
    assert len(by_device["cpu"]) >= 180 and len(by_device["sim"]) == 12
    assert {node.split("_")[2] for node in by_device["sim"]} == {"fp16", "bf16", "fp32"}
    soaks = collected(tmp_path, suite, "-m", "soak", "--device", "sim")
    on_sim = [node for node in (*by_device["sim"], *soaks) if "sim-2ranks" in node]
    other_models = [node for node in on_sim if node.endswith("cores")]
    assert other_models and len(set(on_sim)) == len(on_sim)
    assert len(on_sim) - len(other_models) == len(by_device["cpu"])
    assert any("sim-3ranks" in node for node in soaks) and not any("3ranks" in n for n in quick)


def test_a_project_keeps_its_own_device_option(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser):\n    parser.addoption('--device', choices=['cuda'])\n"
    )
    nodes = collected(tmp_path, '"abs", level="l0"', "--device=cuda", "--comm-ops-device=sim")
    assert nodes and all(node.startswith("sim-1ranks-l0_") for node in nodes)


def test_a_mistake_in_the_test_file_is_one_message(tmp_path):
    status, output = run_pytest(tmp_path, '"abs", levle="l0"')
    assert status == 2 and "Did you mean level?" in output and "Traceback" not in output
