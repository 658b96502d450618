import re
import subprocess
import sys

import psutil
import pytest

from comm_ops.cli.main import main
from comm_ops.perf import store
from comm_ops.perf.display import progress_line
from comm_ops.perf.specification import PerfRun
from comm_ops.perf.watchdog import Step

# Enough of torch_npu to reach the choice of a card.
STAND_IN = "from types import SimpleNamespace\nnpu = SimpleNamespace(device_count=lambda: 2)\n"


def command(folder, *words):
    return [sys.executable, "-m", "comm_ops", "perf", "--work-dir", folder, "--device=cpu", *words]


def check_summary(folder, mode, unit):
    words = command(folder, "--sample-num", "1", "--compute-mode", mode)
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = dict(re.findall(r"^(.*?): +(.*)", done.stdout, re.MULTILINE))
    assert rows["Computing amount"] == "0.3092 TFLOPs/sample"
    assert (rows["Conv2d layers"], rows["Feature map"], rows["Kernel size"]) == (
        "64",
        "64x64",
        "3x3",
    )
    performance, shown_unit = rows["PERFORMANCE"].split()
    seconds = float(rows["Test time"].removesuffix(" s"))
    assert float(performance) == pytest.approx(0.3092 / seconds, rel=0.01, abs=1e-4)
    assert shown_unit == unit and "1/1, time left 0:00:00" in done.stderr
    return rows


def test_int8_then_a_device_that_stops_answering(tmp_path):
    check_summary(tmp_path, "int8", "TOPS@INT8")

    words = command(tmp_path, "--skip-build", "--sample-num", "100000", "--timeout", "3")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as perf:
        seen = perf.stderr.readline()
        workers = psutil.Process(perf.pid).children()
        for worker in workers:
            worker.suspend()
        seen += perf.stderr.read()
    assert perf.returncode == 3 and "Building" not in seen
    assert re.search(r"stopped answering for 3 s. Reset .*`--sample-num 4 --skip-build`", seen)
    assert not any(worker.is_running() for worker in workers)


@pytest.mark.soak
def test_bfp16_says_what_it_runs_as(tmp_path):
    assert "bfloat16" in check_summary(tmp_path, "bfp16", "TFLOPS@bFP16")["Compute mode"]


def test_the_time_left_follows_from_the_pace():
    assert progress_line(Step("Testing", 128, 512), 30).endswith("128/512, time left 0:01:30")


@pytest.mark.parametrize(
    ("words", "damage", "message"),
    [
        (["--compute-mode", "fp16"], {}, "Did you mean bfp16?"),
        (["--device-id", "1"], {}, "--device-id 1: the only device"),
        (["--device-id", "-1"], {}, "numbered from 0"),
        (["--sample-num", "0"], {}, "at least 1"),
        (["--timeout", "nan"], {}, "--timeout nan"),
        (["--work-dir", "/dev/null/x"], {}, "is not a folder"),
        (["--skip-build", "--work-dir", "nowhere"], {}, "no built model in nowhere"),
        (["--skip-build", "--compute-mode", "bfp16"], {}, "compute mode int8, not bfp16"),
        (["--skip-build"], {store.WEIGHTS_NAME: "cut"}, "perf_model.pt is damaged"),
        (["--skip-build"], {store.MANIFEST_NAME: "[1"}, "perf_model.json is damaged"),
        (["--skip-build"], {store.MANIFEST_NAME: '{"format": 2}'}, "format 2, not 1"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, capsys, words, damage, message):
    store.save_build(PerfRun(tmp_path, "cpu", 0, "int8", 1, False, 60), b"weights")
    for name, text in damage.items():
        (tmp_path / name).write_text(text)
    assert main(["perf", "--device=cpu", "--work-dir", str(tmp_path), *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("module", "message"),
    [(STAND_IN, "torch_npu sees 2 card(s)"), ("raise ImportError('libhccl.so')", "libhccl.so")],
    ids=["no-such-card", "no-cann"],
)
def test_an_npu_that_is_not_there(tmp_path, module, message):
    # `python -m` looks in the current folder first.
    (tmp_path / "torch_npu.py").write_text(module)
    words = command(tmp_path, "--device=npu", "--device-id=2")
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr and "Traceback" not in done.stderr
