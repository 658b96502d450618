import json
import shlex
import shutil
import subprocess
import sys

import pytest
from support import troubled_project as troubled

pytestmark = pytest.mark.multidevice

TAIL_DROPPED = """
import torch, torch.distributed as dist

def fused(a, b, group):
    parts = [torch.empty_like(a) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, a.contiguous(), group=group)
    gathered = torch.cat(parts)
    c = gathered + b
    c[-1, -3:] = 0
    return c, gathered
"""


def comm_ops(*words, cwd):
    """The exit status, the output and the JSON report."""
    report = cwd / "report.json"
    command = [sys.executable, "-m", "comm_ops", *map(str, words), "--launcher", "mpi"]
    done = subprocess.run([*command, "--report", report], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr, json.loads(report.read_text())


def run_project(root, *flags):
    return comm_ops(
        *("run", "all_gather_add", "--device", "cpu", "--project", ".", "--cases", "cases.csv"),
        *flags,
        cwd=root,
    )


def printed_commands(output):
    lines = [line.partition("replay: comm-ops ")[2] for line in output.splitlines()]
    return [shlex.split(line) for line in lines if line]


def mismatches(case):
    return [rank["mismatches"] for rank in case["ranks"]]


@pytest.fixture(scope="module")
def failed_run(tmp_path_factory):
    shapes = (troubled.SPOILS, troubled.SPOILED, troubled.FINE, troubled.WRONG)
    root = troubled.make_project(tmp_path_factory.mktemp("it's a project"), *shapes)
    status, output, report = run_project(root, "--nproc", 3, "--seed", 5)
    assert status == 1, output
    (root / "cases.csv").unlink()
    return root, printed_commands(output), report


def test_the_printed_command_gives_the_same_failure_from_anywhere(failed_run, tmp_path):
    _, (command, _), original = failed_run
    status, output, report = comm_ops(*command, cwd=tmp_path)
    assert (status, report["world_size"]) == (1, 3), output
    assert [case["verdict"] for case in report["cases"]] == ["pass", "fail"]
    assert mismatches(report["cases"][1]) == mismatches(original["cases"][1])
    assert not (tmp_path / "output").exists(), "a replay wrote a bundle of its own"


def test_alone_leaves_out_the_earlier_calls(failed_run, tmp_path):
    _, (needs_history, stands_alone), original = failed_run
    assert comm_ops(*needs_history, "--alone", cwd=tmp_path)[0] == 0
    status, _, report = comm_ops(*stands_alone, "--alone", cwd=tmp_path)
    assert status == 1
    assert list(map(mismatches, report["cases"])) == [mismatches(original["cases"][3])]


def test_a_bundle_replays_on_another_device_and_the_code_as_it_is_now(failed_run, tmp_path):
    _, (command, _), _ = failed_run
    (tmp_path / "experimental").mkdir()  # With no operator of its own, ours is found.
    moved = shutil.copy(command[1], tmp_path / "moved.json")
    status, output, report = comm_ops(
        "replay", moved, "--device", "sim", "--project", tmp_path, cwd=tmp_path
    )
    assert (status, report["device"], len(report["cases"])) == (0, "sim", 2), output


def test_a_replay_that_would_skip_its_failure_is_no_pass(tmp_path):
    troubled.make_project(tmp_path, troubled.FINE)
    rows = (tmp_path / "cases.csv").read_text().replace("data", "data,ranks")
    (tmp_path / "cases.csv").write_text(f"{rows}\nall_gather_add,{troubled.WRONG},fp32,,2")
    (command,) = printed_commands(run_project(tmp_path)[1])
    status, output, _ = comm_ops(*command, "--nproc", 1, cwd=tmp_path)
    assert status == 2 and "cannot be replayed here: the case is for 2 ranks" in output


def test_a_crash_replays(tmp_path):
    troubled.make_project(tmp_path, troubled.FINE, troubled.CRASHES, troubled.WRONG)
    (command,) = printed_commands(run_project(tmp_path)[1])
    status, output, report = comm_ops(*command, cwd=tmp_path)
    assert (status, report["culprits"], report["not_run"]) == (3, [1], []), output


@pytest.mark.soak
def test_a_python_function_replays(tmp_path):
    (tmp_path / "mine.py").write_text(TAIL_DROPPED)
    _, output, original = comm_ops("run", "all_gather_add", "--impl", "mine.py:fused", cwd=tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    status, output, report = comm_ops(*printed_commands(output)[0], cwd=elsewhere)
    assert status == 1 and "tail" in output
    assert mismatches(report["cases"][0]) == mismatches(original["cases"][0])
