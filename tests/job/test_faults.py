"""Faults in real runs: a slice of the campaign of tests/inject_faults.py, and its judge."""

import signal

import inject_faults
import pytest
from support.cann_stand_in import stand_in_environment
from support.faults import PYTHON_IMPL, Fault, inject, judge
from support.jobs import NEEDS_OPEN_MPI, Job, command, wait_until

pytestmark = pytest.mark.multidevice
soak = pytest.mark.soak
OPEN_MPI = [soak, NEEDS_OPEN_MPI]


@pytest.mark.parametrize(
    "fault",
    [
        Fault("kill", "start", "mpi", ranks=2, rank=0),
        Fault("segfault", "step", "run:mpi", ranks=3, rank=2, count=40),
        Fault("raise", "step", "mpi", ranks=2, rank=1, count=3),
        Fault("exit", "timer", "mpi", ranks=2, rank=0, count=20),
        Fault("kill_supervisor", "step", "mpi", ranks=3, rank=0, count=40),
        Fault("disagree", "start", "mpi", ranks=3, rank=0),
        Fault("spin", "step", "run:mpi", ranks=3, rank=1, count=2),
        Fault("kill", "impl", "torchrun", ranks=2, rank=0, count=2, python=True),
        pytest.param(Fault("sleep", "impl", "mpi", ranks=3, rank=2, python=True), marks=soak),
        pytest.param(Fault("skip", "impl", "run:torchrun", 2, rank=0, python=True), marks=soak),
        pytest.param(Fault("abort", "exit", "run:torchrun", ranks=2, rank=1), marks=soak),
        pytest.param(Fault("stop", "step", "mpi", 2, rank=1, count=9, device="sim"), marks=soak),
        pytest.param(Fault("kill", "step", "openmpi", ranks=3, rank=0, count=30), marks=OPEN_MPI),
        pytest.param(Fault("hold_gil", "step", "run:openmpi", ranks=2, rank=1), marks=OPEN_MPI),
    ],
    ids=lambda fault: f"{fault.kind}-{fault.moment}-{fault.launcher}",
)
def test_one_verdict_blames_the_rank(tmp_path, fault):
    complaints, output = inject(fault, tmp_path)
    assert complaints == [], output


@soak
def test_a_timeout_of_canns_blames_the_rank_that_stayed_away(tmp_path):
    environment = stand_in_environment(tmp_path)
    fault = Fault("sleep", "stage two", "run:mpi", ranks=4, rank=1, device="npu")
    environment.pop("PYTHONPATH", None)
    with fault.start(command("run:mpi", 4, fault.arguments(5)), tmp_path, **environment) as job:
        assert (job.wait(), job.report["culprits"]) == (3, [1]), job.output
    assert job.output.count("507046") == job.output.count("CANN's logs are in") == 1


@soak
def test_a_slice_of_the_campaign():
    assert inject_faults.main(["--faults", "12", "--seed", "1"]) == 0


@soak
def test_a_function_whose_file_hangs_as_it_is_imported(tmp_path):
    (tmp_path / "late.py").write_text(
        "import os, time\ntime.sleep(3600 * int(os.environ['PMI_RANK']))\nfrom faulty_impl import *"
    )
    arguments = ["all_gather_add", "--impl", "late.py:all_gather_add", "--timeout", "3"]
    words = command("run:mpi", 2, [*arguments, "--report", "report.json"])
    with Job(words, tmp_path, [PYTHON_IMPL.rpartition("/")[0]]) as job:
        assert (job.wait(), job.report["culprits"]) == (3, [1])
        assert 'late.py", line 2' in job.output


@pytest.mark.parametrize(
    ("launcher", "number"),
    [
        ("run:mpi", signal.SIGINT),
        ("run:mpi", signal.SIGKILL),
        ("mpi", signal.SIGKILL),
        pytest.param("mpi", signal.SIGINT, marks=soak),
        pytest.param("run:mpi", signal.SIGTERM, marks=soak),
        *(
            pytest.param(launcher, number, marks=OPEN_MPI if "open" in launcher else soak)
            for launcher in ("torchrun", "run:torchrun", "openmpi", "run:openmpi")
            for number in (signal.SIGINT, signal.SIGKILL)
        ),
    ],
)
def test_ending_the_launcher_leaves_nothing(tmp_path, launcher, number):
    # One rank sleeps, the other waits for it in the runtime, and no timeout would end them.
    fault = Fault("sleep", "step", launcher, ranks=2, rank=1, count=40)
    with fault.start(command(launcher, 2, fault.arguments(0)), tmp_path) as job:
        assert wait_until((tmp_path / "fired").exists), job.output
        job.process.send_signal(number)
        assert job.wait() != 0
        assert job.leftovers() == []
    if number == signal.SIGKILL and launcher.startswith("run:"):
        assert not (tmp_path / "report.json").exists()
    else:
        assert (job.report["verdict"], job.report["culprits"]) == ("error", []), job.output
        assert job.report["cases"][0]["verdict"] == "pass"
    assert "torchrun" in launcher or "Traceback" not in job.output


@soak
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_a_job_in_mid_build_leaves_no_partial_file(tmp_path, number):
    cache, temporary = tmp_path / "cache", tmp_path / "tmp"
    temporary.mkdir()
    words = command("run:mpi", 2, ["all_gather_add", "--device", "cpu"])
    with Job(words, tmp_path, COMM_OPS_CACHE=str(cache), TMPDIR=str(temporary)) as job:
        assert wait_until(lambda: any(cache.glob("*/tmp/*")) and any(temporary.iterdir()))
        job.process.send_signal(number)
        assert job.wait() != 0
        assert job.leftovers() == []
    assert [*cache.glob("*/tmp/*"), *temporary.iterdir()] == []


def test_the_judge_notices_each_bad_ending(tmp_path):
    fault, marker = Fault("kill", "step", "run:mpi", ranks=2, rank=1), tmp_path / "fired"
    good = {"verdict": "error", "culprits": [1], "cases": [{"verdict": "pass"}]}

    def complaints(status=3, output="died of SIGKILL", **report):
        return judge(fault, status, {**good, **report}, output, marker)

    assert complaints() == ["the fault never fired"]
    marker.write_text("1")
    assert complaints() == []
    assert complaints(status=0) == complaints(verdict="pass") == ["false pass"]
    assert complaints(status=1) == ["status 1, not 3"]
    assert complaints(culprits=[0, 1]) == ["wrong culprit: [0, 1]"]
    assert complaints(cases=[]) == ["0 of 1 finished cases were kept"]
    assert complaints(output="died of SIGKILL " * 2) == ["'died of SIGKILL' was printed 2 times"]


def test_leftovers_are_noticed(tmp_path):
    with Job(["sh", "-c", "touch .comm-ops-half; sleep 600 &"], tmp_path) as job:
        job.wait()
        assert len(job.leftovers(seconds=0)) == 2
