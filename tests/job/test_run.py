"""`comm-ops run` and launch/run.py, as users start them."""

import contextlib
import json
import shlex

import pytest
from support.jobs import NEEDS_OPEN_MPI, Job, command, run_job

pytestmark = pytest.mark.multidevice
soak = pytest.mark.soak
ON_CPU = ["all_gather_add", "--device", "cpu"]
CONTRACT_LINES = [
    "device_0 aclnnAllGatherAdd execute successfully.",
    "device_1 aclnnAllGatherAdd execute successfully.",
    "device_0 aclnnAllGatherAdd golden compare successfully.",
    "device_1 aclnnAllGatherAdd golden compare successfully.",
]


@pytest.mark.parametrize(
    "launcher",
    [
        "torchrun",
        "mpi",
        pytest.param("run:torchrun", marks=soak),
        pytest.param("openmpi", marks=NEEDS_OPEN_MPI),
        pytest.param("run:openmpi", marks=[soak, NEEDS_OPEN_MPI]),
    ],
)
def test_a_pass_prints_the_four_lines_once(tmp_path, launcher):
    job = run_job(launcher, 2, ON_CPU, tmp_path)
    assert job.status == 0, job.output
    assert [line for line in job.output.splitlines() if "successfully" in line] == CONTRACT_LINES
    summary = [job.report[key] for key in ("verdict", "device", "world_size", "culprits")]
    assert summary == ["pass", "cpu", 2, []]


def test_without_a_launcher_the_script_is_one_rank(tmp_path):
    job = run_job("alone", 1, ON_CPU, tmp_path)
    assert (job.status, job.report["world_size"]) == (0, 1), job.output


@pytest.mark.parametrize("ranks", [8, pytest.param(64, marks=soak)])
def test_many_ranks_under_mpi_never_import_torch(tmp_path, ranks):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    job = run_job("run:mpi", ranks, ON_CPU, tmp_path, python_path=[tmp_path])
    assert job.status == 0, job.output
    assert {len(case["ranks"]) for case in job.report["cases"]} == {ranks}


def test_jobs_on_one_host_keep_apart(tmp_path):
    with contextlib.ExitStack() as stack:
        jobs = {}
        for launcher, ranks in (("mpi", 2), ("mpi", 3), ("run:mpi", 1)):
            words = command(launcher, ranks, [*ON_CPU, "--report", f"{ranks}.json"])
            jobs[ranks] = stack.enter_context(Job(words, tmp_path))
        for ranks, job in jobs.items():
            assert job.wait() == 0, job.output
            assert json.loads((tmp_path / f"{ranks}.json").read_text())["world_size"] == ranks


@pytest.mark.parametrize(
    ("launcher", "arguments", "message"),
    [
        ("run:mpi", "all_gather_ad", "Did you mean all_gather_add?"),
        ("run:mpi", "all_gather_add --device npu", "CANN was not found"),
        ("mpi", "all_gather_ad", "Did you mean all_gather_add?"),
        ("mpi", "all_gather_add --dtype fp7", "fp7"),
        ("mpi", "all_gather_add --junit .", "this is a folder"),
        pytest.param("torchrun", "all_gather_add --shape 3xx", "3xx", marks=soak),
        pytest.param("openmpi", "all_gather_ad", "Did you mean", marks=[soak, NEEDS_OPEN_MPI]),
    ],
)
def test_bad_input_is_said_once(tmp_path, launcher, arguments, message):
    job = run_job(launcher, 3, arguments.split(), tmp_path, ASCEND_HOME_PATH=str(tmp_path))
    assert job.output.count("comm-ops: error:") == 1, job.output
    assert message in job.output
    if launcher == "torchrun":
        assert job.status != 0
    else:
        assert job.status == 2
        assert "Traceback" not in job.output


def test_bad_input_does_not_leave_an_earlier_pass_in_the_report(tmp_path):
    (tmp_path / "report.json").write_text('{"verdict": "pass"}')
    assert run_job("run:mpi", 2, ["nothing"], tmp_path).report["verdict"] == "error"


def test_a_reader_that_leaves_does_not_change_the_verdict(tmp_path):
    words = shlex.join(map(str, command("alone", 1, [*ON_CPU, "--report", "report.json"])))
    with Job(["bash", "-o", "pipefail", "-c", f"{words} | true"], tmp_path) as job:
        assert (job.wait(), job.report["verdict"]) == (0, "pass"), job.output
