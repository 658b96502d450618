"""Goldens with their own inputs, tolerances and mistakes, through the command that users type."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.declared.task import PROJECT
from support.jobs import Job, run_job

pytestmark = pytest.mark.multidevice

KERNELS = Path(__file__).parents[1] / "build/sim_project"
IMPL = """\
from support.declared import functions

functions.FAULT = {fault!r}


def {name}(*inputs, group):
    return functions.{name}(*inputs)
"""
TESTS = [Path(__file__).parents[1]]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PROJECT, tmp_path / "project")


def run(project, name, *flags, fault=""):
    (project / "impl.py").write_text(IMPL.format(name=name, fault=fault))
    words = [name, "--project", ".", "--impl", "impl.py", *flags]
    return run_job("run:mpi", 2, words, project, python_path=TESTS)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_bundle_replays_made_inputs_and_notices_when_they_change(project):
    failed = run(project, "pick_rows", fault="last_row_lost")
    (bundle,) = (project / "output/replay").iterdir()
    assert failed.status == 1 and json.loads(bundle.read_text())["data_version"] == 2

    def replay(*flags):
        words = [sys.executable, "-m", "comm_ops", "replay", bundle, "--launcher", "mpi", *flags]
        with Job([*words, "--report", "report.json"], project, TESTS) as job:
            return job.wait(), job

    mismatches = failed.report["cases"][0]["ranks"][0]["mismatches"]
    for flags in ((), ("--alone",)):
        status, again = replay(*flags)
        assert status == 1, again.output
        assert again.report["cases"][0]["ranks"][0]["mismatches"] == mismatches
    edit(project / "golden/pick_rows.py", '"most": 0.7', '"most": 0.5')
    status, refused = replay()
    assert status == 2 and "make_inputs in the golden" in refused.output


def test_a_mistake_that_one_rank_meets_in_a_golden_blames_no_rank(project):
    edit(project / "golden/rough_tanh.py", "x[rank])", "x[2 * rank])")
    job = run(project, "rough_tanh")
    assert job.status == 2 and job.report["culprits"] == []
    assert "error: " + str(project / "golden/rough_tanh.py:5: golden() raised Index") in job.output
    assert "Traceback" not in job.output and "rank 1" not in job.output


def test_a_mistake_in_a_function_of_op_py_is_reported_at_its_line(project):
    declaration = project / "experimental/accumulate/op.py"
    edit(declaration, "lambda L: L + 1", "lambda L: L / 0")
    job = run(project, "accumulate")
    assert job.status == 2 and "Traceback" not in job.output
    assert f"{declaration}:12: the function raised ZeroDivisionError" in job.output


def test_the_summary_names_a_stated_tolerance_and_settings_with_no_effect(project):
    edit(project / "experimental/rough_tanh/op.py", "rtol=1e-2", "rtol=1e-2, roundings=3")
    edit(project / "golden/rough_tanh.py", "def golden", "make_input = len\n\n\ndef golden")
    edit(project / "golden/rough_tanh.py", "np.tanh(x[rank])", "np.ma.masked_all(len(x[rank]))")
    job = run(project, "rough_tanh")
    assert job.status == 0, job.output
    assert "never judged, since no case defines any element: y" in job.output
    assert "y has a stated tolerance, atol=0.001, rtol=0.01" in job.output
    assert "roundings of y has no effect" in job.output
    assert "does not call make_input(). Did you mean make_inputs()?" in job.output


@pytest.mark.parametrize(
    ("name", "ranks", "flags", "golden"),
    [
        (
            "weigh",
            1,
            ("--shape", "3x5", "--level", "l0"),
            "def golden(xs, rows, *, rank, weights):\n"
            "    ys = [weight * x for weight, x in zip(weights, xs[rank])]\n"
            "    return ys, rows[rank] + len(xs[rank][0])\n",
        ),
        (
            "raw_bytes",
            1,
            ("--dtype", "int4"),
            "import numpy as np\n"
            "def golden(x, *, rank):\n"
            "    halves, y = x[rank].astype(int) % 16, np.ma.masked_all(2 * len(x[rank]))\n"
            "    y[2 : 2 + len(halves) // 2] = halves[:-1:2] + 16 * halves[1::2]\n"
            "    return y\n",
        ),
        (
            "survey",
            4,
            ("--shape", "4x8", "--level", "l1"),
            "import numpy as np\n"
            "def golden(x, bias, *, rank, groups, **attributes):\n"
            "    sizes = [len(groups['EP']), len(groups['TP']) or -1]\n"
            "    return np.ma.masked_array([*sizes, 0, 0, 0], [0, 0, 1, 1, 1])\n",
        ),
        ("bare", 1, (), None),
    ],
    ids=["lists_and_in_place", "int4", "two_groups", "no_tensors"],
)
def test_the_c_call_takes_each_new_form_on_the_simulator(tmp_path, name, ranks, flags, golden):
    shutil.copytree(KERNELS / "experimental" / name, tmp_path / "experimental" / name)
    if golden:
        (tmp_path / "golden").mkdir()
        (tmp_path / f"golden/{name}.py").write_text(golden)
    job = run_job("run:mpi", ranks, [name, "--project", ".", *flags], tmp_path)
    assert job.status == 0, job.output
    passed = [case["id"] for case in job.report["cases"] if case["verdict"] == "pass"]
    assert passed and (name != "survey" or {"uneven", "2"} <= {i.split("_")[-1] for i in passed})
