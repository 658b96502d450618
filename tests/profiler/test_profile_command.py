import csv
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest
from support.jobs import wait_until
from support.runtime_scenarios import scenario_command
from support.vendor_tools import install_tools, last_call

COMM_OPS = [sys.executable, "-m", "comm_ops"]


def profile(folder, *words, **variables):
    return subprocess.run(
        [*COMM_OPS, "profile", f"--output={folder}", *map(str, words)],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        start_new_session=True,
    )


def exported(folder, pattern):
    (path,) = folder.glob(f"PROF_*/mindstudio_profiler_output/{pattern}")
    return path.read_text()


def table(folder, name):
    return list(csv.DictReader(exported(folder, f"{name}_*.csv").splitlines()))


def spans_by_rank(folder):
    events = json.loads(exported(folder, "msprof_*.json"))["traceEvents"]
    ranks = {e["pid"]: e["args"]["name"].split()[1] for e in events if e["name"] == "process_name"}
    spans = {int(rank): [] for rank in ranks.values()}
    for event in events:
        if event["ph"] == "X":
            spans[int(ranks[event["pid"]])].append(event)
    return spans


@pytest.mark.multidevice
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_an_operator_on_two_ranks(tmp_path, device):
    run = ["run", "all_gather_add", "--launcher", "mpi", "--shape", "240x256", "--dtype", "fp16"]
    done = profile(tmp_path, *COMM_OPS, *run, "--device", device)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^Overlap: [\d.]+%.*\nSlowest rank: [01] ", done.stdout, re.MULTILINE)
    assert ("the times are not the chip's" in done.stdout) == (device == "sim")

    summary, statistic = table(tmp_path, "op_summary"), table(tmp_path, "op_statistic")
    assert {row["Input Shapes"] for row in summary} == {"240,256;480,256"}
    assert {row["Output Data Types"] for row in summary} == {"FLOAT16;FLOAT16"}
    assert {row["Task Type"] for row in summary} == {"CPU" if device == "cpu" else "SIMULATED"}
    spans = spans_by_rank(tmp_path)
    assert [row["Device_id"] for row in statistic] == ["0", "1"]
    for rank, row in enumerate(statistic):
        calls = int(row["Count"])
        durations = [float(r["Task Duration(us)"]) for r in summary if r["Device_id"] == str(rank)]
        assert float(row["Total Time(us)"]) == pytest.approx(sum(durations))
        names = Counter(span["name"] for span in spans[rank])
        assert names["aclnnAllGatherAdd"] == names["AllGatherAdd"] == len(durations) == calls
        assert names["aclnnAllGatherAddGetWorkspaceSize"] >= 1
        assert {"communication", "compute"} <= {span["cat"] for span in spans[rank]}
        exchanges = [span for span in spans[rank] if span["name"].startswith("exchange")]
        assert sum(span["args"]["bytes"] for span in exchanges) >= calls * 240 * 256 * 2


def test_the_late_rank_is_named_among_threads(tmp_path):
    done = profile(tmp_path, *scenario_command("slow_rank_that_makes_progress", "threads", 3))
    assert done.returncode == 0, done.stderr
    assert "Slowest rank: 2 " in done.stdout
    assert sorted(spans_by_rank(tmp_path)) == [0, 1, 2]


def test_a_killed_rank_keeps_its_spans(tmp_path):
    done = profile(tmp_path, *scenario_command("death", ranks=2, repeats=1))
    assert done.returncode == 0, done.stderr
    assert "exchange in place" in {span["name"] for span in spans_by_rank(tmp_path)[1]}


def test_a_failing_pytest_keeps_its_status_and_its_profile(tmp_path):
    command = scenario_command("call_number_passes_32_bits", ranks=2)
    test = tmp_path / "test_user.py"
    test.write_text(f"import subprocess\ndef test(): assert subprocess.call({command!r}) == 7\n")
    done = profile(tmp_path, sys.executable, "-m", "pytest", "-q", "--rootdir", tmp_path, test)
    assert done.returncode == 1
    counts = [(row["OP Type"], row["Count"]) for row in table(tmp_path, "op_statistic")]
    assert counts == [("HcclAllReduce", "200")] * 2


def test_ending_the_profiler_ends_the_command_and_still_exports(tmp_path):
    script = " ".join(scenario_command("reductions")) + f"; touch {tmp_path}/ran; exec sleep 200"
    command = [*COMM_OPS, "profile", f"--output={tmp_path}", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as profiler:
        assert wait_until((tmp_path / "ran").exists)
        profiler.terminate()
    assert profiler.returncode == 128 + signal.SIGTERM
    assert table(tmp_path, "op_summary")


@pytest.mark.parametrize("status", [0, 5])
def test_on_npu_msprof_runs_the_command_whose_status_is_kept(tmp_path, status):
    install_tools(tmp_path)
    script = f'printf "[%s]" "$@"; exit {status}'
    words = ["--task-time=l1", "/bin/sh", "-c", script, "sh", "--device", "npu", "", "two words"]
    done = profile("out", *words, PATH="", ASCEND_HOME_PATH=str(tmp_path))
    assert done.returncode == status
    assert "[--device][npu][][two words]" in done.stdout
    assert last_call(tmp_path)["words"][:2] == ["--output=out", "--task-time=l1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--task-time", "l1", "/bin/true"], "as --name=value"),
        (["--task-tim=l1", "/bin/true"], "--task-tim is wrong"),
        (["no-such-program"], "cannot run no-such-program"),
    ],
)
def test_on_npu_bad_input_has_status_2(tmp_path, words, message):
    done = profile("out", "--device=npu", *words, PATH=install_tools(tmp_path))
    assert done.returncode == 2 and message in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no command to profile"),
        (["no-such-program"], "cannot run no-such-program"),
        (["--application=/bin/sh -c ':'"], "nothing was recorded"),
        (["--aic-mode=x", "/bin/true"], "unknown option --aic-mode=x"),
        (["--device", "npu", "/bin/true"], "msprof, which is not on PATH"),
        (["--output=/dev/null/x", "/bin/true"], "cannot make a folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, words, message):
    done = profile(tmp_path, *words, PATH="", ASCEND_HOME_PATH="")
    assert done.returncode == 2
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []
