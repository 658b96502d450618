"""A full disk or a closed stream gives one message and status 2, and blames no rank."""

import json
import shlex
import subprocess
import sys

import pytest
from support.jobs import ROOT, Job, command

RUN = ["all_gather_add", "--device", "cpu", "--shape", "8x16", "--report", "report.json"]
TALKATIVE_GOLDEN = """
import numpy as np

def golden(a, b, *, rank, **_):
    {statement}
    gathered = np.concatenate(a)
    return gathered + b[rank], gathered
"""


def in_shell(script, words, folder, start=()):
    """Runs `script`, in which {} stands for the command. Returns its status and what it said."""
    line = script.format(shlex.join(map(str, words)))
    with Job([*start, "bash", "-o", "pipefail", "-c", line], folder) as job:
        status = job.wait()
        assert job.leftovers() == [], job.output
    assert "Traceback" not in job.output, job.output
    return status, [each for each in job.output.splitlines() if "comm-ops: error" in each]


def report_in(folder):
    report = json.loads((folder / "report.json").read_text())
    return report["verdict"], report["culprits"]


def project_whose_golden(statement, folder):
    operator = "experimental/mc2/all_gather_add"
    (folder / operator).parent.mkdir(parents=True)
    (folder / operator).symlink_to(ROOT / operator)
    (folder / "golden").mkdir()
    (folder / "golden/all_gather_add.py").write_text(TALKATIVE_GOLDEN.format(statement=statement))
    return ["--project", folder]


@pytest.mark.parametrize(
    "launcher, redirection, cause",
    [
        ("run:mpi", ">&-", "it is closed"),
        ("run:mpi", ">/dev/full", "No space left on device"),
        ("alone", ">&-", "it is closed"),
    ],
)
def test_lost_output_is_told_once_and_the_report_is_kept(launcher, redirection, cause, tmp_path):
    project = project_whose_golden("print('in the golden')", tmp_path)
    words = command(launcher, 2, [*RUN, *project])
    status, said = in_shell(f"{{}} {redirection}", words, tmp_path)
    complaint = f"cannot write to standard output: {cause} (the job's verdict is pass)"
    assert (status, said) == (2, [f"comm-ops: error: {complaint}"])
    assert report_in(tmp_path) == ("pass", [])


@pytest.mark.parametrize("script", ["{} | true", "{} 2>&- <&-"])
def test_output_that_nobody_wants_leaves_the_verdict(script, tmp_path):
    project = project_whose_golden("print('in the golden')", tmp_path)
    assert in_shell(script, command("run:mpi", 2, [*RUN, *project]), tmp_path) == (0, [])
    assert report_in(tmp_path) == ("pass", [])


def test_a_rank_that_finds_the_disk_full_is_not_blamed(tmp_path):
    project = project_whose_golden("rank and open('/dev/full', 'wb', 0).write(b'x')", tmp_path)
    status, said = in_shell("{}", command("run:mpi", 2, [*RUN, *project]), tmp_path)
    assert status == 2 and len(said) == 1 and "No space left on device" in said[0]
    assert report_in(tmp_path) == ("error", [])


@pytest.mark.parametrize("arguments", [["list"], ["run", "--help"], ["--version"]])
def test_other_commands_say_so_too(arguments, tmp_path):
    words = [sys.executable, "-m", "comm_ops", *arguments]
    complaint = "comm-ops: error: cannot write to standard output: No space left on device"
    assert in_shell("{} >/dev/full", words, tmp_path) == (2, [complaint])


def test_mpi_on_a_full_dev_shm_blames_no_rank(tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    mount = "mount -t tmpfs -o size=4k none /dev/shm"
    if subprocess.run([*own_mounts, *mount.split()], capture_output=True).returncode:
        pytest.skip("this user may not mount a file system")
    status, said = in_shell(f"{mount} && {{}}", command("run:mpi", 2, RUN), tmp_path, own_mounts)
    assert status == 2 and len(said) == 1 and "/dev/shm is too full for MPI" in said[0]
    assert report_in(tmp_path) == ("error", [])
