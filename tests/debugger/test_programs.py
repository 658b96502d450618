"""`comm-ops debug -- PROGRAM`, and bad usage."""

import re
import shutil
import subprocess
import sys

import pytest
from support.gdb_session import DEBUG, Transcript, kernel_line
from support.packages import succeed, without_packages

from comm_ops.cli.main import main
from comm_ops.declaration.catalog import find_operator

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")

SCRIPT = """
import torch, torch.distributed as dist
import comm_ops

dist.init_process_group("gloo")
a = torch.full((8, 64), dist.get_rank() + 0.5, dtype=torch.bfloat16)
b = torch.full((16, 64), 10.0 * dist.get_rank(), dtype=torch.bfloat16)
c, _ = comm_ops.all_gather_add(a, b)
print(f"rank {dist.get_rank()} got {c[0, 0].item()}", flush=True)
dist.destroy_process_group()
"""


@needs_gdb
@pytest.mark.soak
@pytest.mark.multidevice
def test_a_pytorch_script_under_torchrun(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2"]
    commands = {
        "break": f"b {kernel_line('all_gather_add', 'cQueue_.EnQue(')}",
        "typo": "b no_such_file.cpp:1",
        "run": "run",
        "c": "print c",
        "delete": "delete 1",
        "finish": "continue",
    }
    program = [*torchrun, "--standalone", "--local_addr=127.0.0.1", "script.py"]
    session = Transcript(["--rank", 1], commands, program, cwd=tmp_path)
    assert "LocalTensor<bfloat16_t>" in session["c"] and session.numbers("c")[:1] == [10.5]
    assert session.status == 0 and "got 10.5" in session["finish"]
    assert "no_such_file.cpp:1) matched no code" in session["finish"]


@needs_gdb
@pytest.mark.multidevice
def test_the_cpp_example_whose_ranks_are_threads(tmp_path):
    env = without_packages(tmp_path)
    shutil.copytree(
        find_operator("all_gather_add").directory, tmp_path / "experimental/all_gather_add"
    )
    build = [sys.executable, "-m", "comm_ops", "build"]
    succeed([*build, "--pkg", "--experimental", "--ops=all_gather_add", "--debug"], env, tmp_path)
    succeed(list(tmp_path.glob("build_out/*.run")), env)
    printed = succeed([*build, "--run_example", "all_gather_add", "eager", "cust"], env, tmp_path)
    (program,) = re.findall(r"Example program: (.*)", printed)
    commands = {
        # No core of either rank gets here until both ranks have launched.
        "break": f"b {kernel_line('all_gather_add', 'cQueue_.EnQue(')}",
        "run": "run",
        "devices": "ascend info devices",
        "c": "print c",
        "to 0": "ascend device 0",
        "on 0": "ascend info tasks",
        "to 1": "ascend device 1",
        "on 1": "ascend info tasks",
        "delete": "delete",
        "finish": "continue",
    }
    session = Transcript([], commands, [program], env=env, cwd=tmp_path)
    assert [row["Device"] for row in session.rows("devices")] == ["0", "1"]
    assert [session.focused(f"on {device}")["Device"] for device in "01"] == ["0", "1"]
    assert "LocalTensor<half> at UB" in session["c"]
    assert session.status == 0 and session["finish"].count("compare successfully") == 2


@needs_gdb
def test_a_program_that_ends_early_opens_no_gdb(tmp_path):
    (tmp_path / "nothing.py").write_text("import sys; sys.exit(int(sys.argv[1]))")
    for exits_with, status, message in ((7, 7, ""), (0, 2, "no rank 0 had called an operator")):
        command = [*DEBUG, "--", "nothing.py", str(exits_with)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("all_gather_add", "apt install gdb"),
        ("all_gather_ad", "Did you mean all_gather_add"),
        ("all_gather_add --rank 2", "the ranks are 0 to 1"),
        ("all_gather_add --impl unfused", "no kernel"),
        ("all_gather_add --tool memcheck", "--tool is for --device npu"),
        ("all_gather_add --levle l1", "unrecognized arguments"),
        ("--", "give the program"),
        ("-- ./missing", "no such executable"),
        ("--device npu -- /bin/true", "needs msdebug"),
        ("--device npu --tool racecheck -- /bin/true", "needs mssanitizer"),
    ],
)
def test_bad_usage_gets_one_message(words, message, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    assert main(["debug", *words.split()]) == 2
    assert message in capsys.readouterr().err
