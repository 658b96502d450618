"""`comm-ops doctor --first-run`, against the stand-in for CANN."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import CHECKOUT, execute, snapshot, without_packages

from comm_ops.doctor.first_run.checklist import checklist
from comm_ops.doctor.first_run.command import Command
from comm_ops.doctor.first_run.walk import DEFAULT_REPORT

FIRST_RUN = [sys.executable, "-m", "comm_ops", "doctor", "--first-run", "--launcher=mpi"]
SECRETS = {
    "SERVICE_TOKEN": "zqzq1",
    "ASCEND_REPO_PASSWORD": "zqzq2",
    "UNREMARKABLE": "zqzq3-of-any-name",
    "HCCL_STORE": "tcp://me:zqzq4@host",
    "DEPLOY": "-----BEGIN-----\nzqzq5-first-line\nzqzq6-second-line\n-----END-----",
}
# The doctor only asks for its version. Importing the real one would cost seconds.
SMALL_TORCH = {
    "torch/__init__.py": "__version__ = '2.7.1'",
    "torch/distributed.py": "def is_gloo_available(): return True",
}
soak = pytest.mark.soak


def host(folder, modules=SMALL_TORCH, **stand_in):
    env = stand_in_environment(folder, "all_gather_matmul", **{"toolkit": True, **stand_in})
    for name, text in modules.items():
        (folder / "modules" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "modules" / name).write_text(text)
    (folder / "tmp").mkdir()
    paths = f"{CHECKOUT}{os.pathsep}modules"
    return env | SECRETS | {"TMPDIR": str(folder / "tmp"), "PYTHONPATH": paths}


def states(report):
    return re.findall(r"^(\w[\w ]*?) +\d+\. ", report.partition("== Versions")[0], re.MULTILINE)


def first_run(folder, env, *flags):
    done = execute([*FIRST_RUN, *flags], env, folder)
    report = (folder / DEFAULT_REPORT).read_text()
    assert "zqzq" not in report and "Traceback" not in done.stdout
    return done, report


def kept_folders(folder):
    return list((folder / "tmp").glob("comm-ops-first-run-*"))


def assert_stops_at(step, done, report):
    assert states(report)[step - 1 :] == ["FAILED", *["not run"] * (12 - step)], done.stdout
    assert f"failed at step {step} of 12" in done.stdout
    assert f"failed at step {step} of 12" in report


@pytest.mark.multidevice
def test_a_sound_host_passes_and_is_left_as_it_was(tmp_path):
    env = host(tmp_path)
    before = snapshot(tmp_path / "cann/opp")
    done, report = first_run(tmp_path, env)
    assert done.returncode == 0, done.stdout
    assert states(report) == [*["ok"] * 3, "skipped", *["ok"] * 7, "skipped"]
    assert "2 of 12 were skipped" in report and "torch_npu is not installed" in report
    assert "CANN 9.0.0, 8 x Ascend910B" in report and "bisheng: a stand-in" in report
    assert "--level=l2" in report and "HCCL_STORE=<$HCCL_STORE>" in report
    assert re.search("the NPU kernel from the package .*first_run_transformer", report)
    assert snapshot(tmp_path / "cann/opp") == before and not (tmp_path / "data").exists()
    assert not kept_folders(tmp_path) and "kept" not in done.stdout


@pytest.mark.multidevice
@pytest.mark.parametrize(
    ("fault", "step", "status", "says"),
    [
        ("aclInit:fail", 1, 2, "[ERROR] a fault was planted in aclInit"),
        ("HcclAllGather:ignore", 2, 2, "received wrong data"),
        pytest.param("aclnnAllGatherMatmul:ignore", 3, 1, "ops package", marks=soak),
        pytest.param("abs:fail", 5, 2, "DEPLOY=<$DEPLOY>\n", marks=soak),
        ("aclnnAbs:ignore", 6, 1, "the same cases pass in the simulator"),
        pytest.param("all_gather_add:fail", 7, 2, "planted in the build", marks=soak),
        pytest.param("HcclCommInitAll:fail", 8, 3, "HcclCommInitAll", marks=soak),
    ],
)
def test_a_fault_stops_it_at_its_step(tmp_path, fault, step, status, says):
    env = host(tmp_path, fault=fault)
    done, report = first_run(tmp_path, env)
    assert_stops_at(step, done, report)
    assert done.returncode == status
    assert says in report
    assert ("Replaying" in done.stdout) == (step == 6)
    assert any(Path(re.search("kept in (.*);", done.stdout)[1]).rglob("*.log"))


@soak
@pytest.mark.multidevice
def test_a_torch_npu_that_sees_no_card_stops_it_at_the_unfused_form(tmp_path):
    module = "__version__ = '2.7.1'\nclass npu:\n  def set_device(card): raise OSError('no card')"
    done = execute(FIRST_RUN, host(tmp_path, {"torch_npu.py": module}), tmp_path)
    assert_stops_at(4, done, (tmp_path / DEFAULT_REPORT).read_text())
    assert "no card" in done.stdout


@soak
@pytest.mark.multidevice
def test_one_card_takes_the_steps_that_it_can(tmp_path):
    done, report = first_run(tmp_path, host(tmp_path, cards=1))
    assert done.returncode == 0
    assert [n for n, state in enumerate(states(report), 1) if state == "ok"] == [1, 2, 5, 6, 7]


@soak
@pytest.mark.multidevice
def test_a_host_with_no_compiler_gets_as_far_as_the_first_build(tmp_path):
    done, report = first_run(tmp_path, host(tmp_path, toolkit=False))
    assert_stops_at(5, done, report)
    assert "no CANN toolkit" in report


@pytest.mark.parametrize(
    ("stand_in", "says"),
    [
        ({"version": "8.3.RC1"}, "CANN 8.3.RC1 in"),
        ({"version": "8.5.0", "soc": "ascend950"}, "cannot build for ascend950"),
        ({"cards": 0}, "CANN sees no card"),
    ],
)
def test_an_unfit_install_is_named_and_no_empty_folder_is_kept(tmp_path, stand_in, says):
    done, report = first_run(tmp_path, host(tmp_path, **stand_in))
    assert_stops_at(1, done, report)
    assert done.returncode == 2 and says in done.stdout and says in report
    assert not kept_folders(tmp_path) and "kept" not in done.stdout


def test_a_stream_gets_the_file_once(tmp_path):
    done = execute([*FIRST_RUN, "--report=/dev/stdout"], without_packages(tmp_path), tmp_path)
    assert done.returncode == 2
    assert done.stdout.count("== Outcome") == 1 and "CANN was not found" in done.stdout


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path.parent.name] * (text.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.multidevice
@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, *(pytest.param(n, marks=soak) for n in (signal.SIGHUP, signal.SIGKILL))],
)
def test_ending_it_in_a_hang_leaves_the_file_and_no_process(tmp_path, number):
    env = host(tmp_path, fault="HcclAllGather:hang")
    with subprocess.Popen(
        [*FIRST_RUN, "--timeout=0"],
        env=env,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        try:
            wait_until(lambda: any(tmp_path.glob("tmp/*/step-2/cann-logs/debug/*.log")))
        finally:
            process.send_signal(number)
    report = (tmp_path / DEFAULT_REPORT).read_text()
    assert "did not get past step 2 of 12" in report and "CANN 9.0.0" in report
    wait_until(lambda: not processes_with(f"TMPDIR={tmp_path}/tmp"))
    if number != signal.SIGKILL:
        assert process.returncode == 130 and not kept_folders(tmp_path)
        assert "[ERROR] HcclAllGather hangs" in report and "doctor --device=npu" in report


def test_a_silent_command_is_ended_with_its_children(tmp_path):
    command = Command(["sh", "-c", "sleep 600 & wait"], tmp_path / "log")
    command.run(tmp_path, {**os.environ, "MARK": str(tmp_path)}, silent_seconds=0.3)
    assert command.status is None and "printed nothing for 0.3 s" in command.ending
    wait_until(lambda: not processes_with(f"MARK={tmp_path}"))


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--first-run", "--device=sim"], "checks the cards"),
        (["--report=file"], "goes with --first-run"),
        (["--first-run", "--report=."], "this is a folder"),
    ],
)
def test_bad_flags(tmp_path, flags, says):
    done = execute([*FIRST_RUN[:4], *flags], without_packages(tmp_path), tmp_path)
    assert done.returncode == 2 and says in done.stdout
    assert not list(tmp_path.iterdir())


def test_the_manual_lists_the_same_steps():
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", (CHECKOUT / "docs/devices.md").read_text(), re.M)
    assert rows == [(str(step.number), step.title) for step in checklist(None)]
