"""The hand-over to msdebug and mssanitizer, against stand-ins."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import execute
from support.vendor_tools import install_tools, last_call

from comm_ops.build.settings import MSSANITIZER_VARIABLE, for_mssanitizer
from comm_ops.cli.main import main
from comm_ops.debugger import msdebug
from comm_ops.declaration import find_operator
from comm_ops.devices import cann, debugger_gate
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.packaging import providers

ON_NPU = ["debug", "--device", "npu"]
STARTED = "[mssanitizer] Start memcheck sanitizer on kernel a"
PASSED_OVER = "[mssanitizer] No active sanitizer tool on kernel b."


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{install_tools(tmp_path)}:{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize(
    ("printed", "own_status", "status"),
    [
        (STARTED, 0, 0),
        (STARTED, 7, 7),
        ("rank 0: ====== ERROR: illegal write of size 32", 0, 1),
        ("====== WARNING: Unpaired set_flag instructions detected", 0, 0),
        (PASSED_OVER, 0, 2),
        (f"{PASSED_OVER}\n{STARTED}", 0, 0),
    ],
)
def test_the_status_says_what_mssanitizer_keeps_back(tools, capfd, printed, own_status, status):
    program = ["sh", "-c", f'echo "$0"; exit {own_status}', printed]
    assert main([*ON_NPU, "--tool", "memcheck", "--tool", "synccheck", "--", *program]) == status
    assert printed in capfd.readouterr().out
    call = last_call(tools)
    assert call["words"][:3] == ["--tool=memcheck", "--tool=synccheck", "--"]
    assert call["environment"]["PYTORCH_NO_NPU_MEMORY_CACHING"] == "1"
    assert debugger_gate.VARIABLE not in call["environment"]


def test_a_program_that_mssanitizer_never_starts_does_not_pass(tools, capfd):
    (tools / "tools/mssanitizer/bin/mssanitizer").write_text("#!/bin/sh\necho bad usage\n")
    assert main([*ON_NPU, "--tool", "memcheck", "--", "true"]) == 3
    assert "did not run the program" in capfd.readouterr().err


def test_only_a_card_gets_a_build_for_mssanitizer(monkeypatch):
    monkeypatch.setenv(MSSANITIZER_VARIABLE, "1")
    assert for_mssanitizer("npu") and not for_mssanitizer("sim")
    monkeypatch.setenv(MSSANITIZER_VARIABLE, "0")
    assert not for_mssanitizer("npu")
    monkeypatch.setenv(MSSANITIZER_VARIABLE, "no")
    with pytest.raises(UsageError, match="must be 0 or 1"):
        for_mssanitizer("npu")


@pytest.mark.parametrize(
    ("flags", "debug", "sanitizer"),
    [
        ([], True, False),
        (["--tool=memcheck"], False, True),
        (["--tool=memcheck", "--debug"], True, True),
    ],
)
def test_each_tool_gets_its_build_before_it_starts(tools, monkeypatch, flags, debug, sanitizer):
    asked = []

    def build(operators, settings, *_):
        asked.append((settings.soc, settings.debug, settings.sanitizer))
        raise UsageError("the compiler failed")

    monkeypatch.setattr(cann, "probe_cards", lambda: cann.Cards(2, "Ascend910B3"))
    monkeypatch.setattr(providers, "find_toolkit", object)
    monkeypatch.setattr(providers, "build_with_cann", build)
    assert main([*ON_NPU, "all_gather_add", *flags]) == 2
    assert asked == [("ascend910b", debug, sanitizer)]
    assert not (tools / "call.json").exists() and MSSANITIZER_VARIABLE not in os.environ


@pytest.mark.parametrize(
    ("tool", "message"), [("memcheck", "built"), ("initcheck", "no initcheck")]
)
def test_ascend950_has_only_some_tools(tools, monkeypatch, capsys, tool, message):
    def build(*_):
        raise UsageError("built")

    monkeypatch.setattr(cann, "probe_cards", lambda: cann.Cards(2, "Ascend950PR_9599"))
    monkeypatch.setattr(providers, "find_toolkit", object)
    monkeypatch.setattr(providers, "build_with_cann", build)
    assert main([*ON_NPU, "all_gather_add", "--tool", tool]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.multidevice
def test_an_operator_runs_optimised_under_mssanitizer(tools):
    words = [*ON_NPU, "all_gather_add", "--tool", "racecheck", "--report", tools / "report.json"]
    done = execute([sys.executable, "-m", "comm_ops", *words], stand_in_environment(tools))
    assert done.returncode == 0 and "PASS on npu" in done.stdout, done.stdout
    assert '"debug": false' in (tools / "report.json").read_text()
    assert last_call(tools)["environment"][MSSANITIZER_VARIABLE] == "1"


def test_msdebug_gets_a_program_and_its_commands(tools):
    assert main([*ON_NPU, "--batch", "-ex", "run", "--", "/bin/true", "-x"]) == 0
    assert last_call(tools)["words"] == ["--batch", "-o", "run", "--", "/bin/true", "-x"]


@pytest.mark.multidevice
@pytest.mark.parametrize(
    ("change", "status"), [({}, 0), pytest.param({"op": "no_such"}, 2, marks=pytest.mark.soak)]
)
def test_the_ranks_that_msdebug_needs_check_an_operator(tools, capfd, change, status):
    debugger = msdebug.debugger_command(["run"], batch=True)
    options = RunOptions(**{"op": "all_gather_add", "device": "cpu", "timeout": 0, **change})
    assert msdebug.debug_one_rank(debugger, options, rank=1, nproc=2) == status
    assert ("rank 1: pass l0_" in capfd.readouterr().out) == (status == 0)


@pytest.mark.parametrize("dtypes", [["float16"], ["float16", "float32"]])
def test_the_kernels_object_is_named_or_offered(tmp_path, monkeypatch, capsys, dtypes):
    folder = tmp_path / "op_impl/ai_core/tbe/kernel/ascend910b/abs"
    folder.mkdir(parents=True)
    (folder / "AbsGrad_0.o").touch()
    for index, dtype in enumerate(dtypes):
        (folder / f"Abs_{index}.o").touch()
        facts = {"supportInfo": {"inputs": [{"dtype": dtype}, None]}}
        (folder / f"Abs_{index}.json").write_text(json.dumps(facts))
    library = tmp_path / "op_api/lib/libcust_opapi.so"
    monkeypatch.setenv(msdebug.KERNEL_VARIABLE, "")
    msdebug.name_the_kernel(
        SimpleNamespace(origin="local", library=library, operator=find_operator("abs"))
    )
    alone = len(dtypes) == 1
    assert os.environ[msdebug.KERNEL_VARIABLE] == (str(folder / "Abs_0.o") if alone else "")
    assert ("Abs_1.o (float32)" in capsys.readouterr().out) != alone


@pytest.mark.parametrize("debugged", [False, True])
def test_a_debugged_kernel_gets_a_larger_stack(tmp_path, monkeypatch, debugged):
    given = []

    def initialise(path):
        given.append(path and json.loads(Path(os.fsdecode(path)).read_text()))
        return 0

    monkeypatch.setattr(cann, "_configuration", {})
    monkeypatch.setattr(cann, "library_folder", lambda: tmp_path / "lib64")
    monkeypatch.setattr(cann, "CANN_LIBRARIES", ())
    monkeypatch.setattr(cann, "Acl", lambda _: SimpleNamespace(aclInit=initialise))
    if debugged:
        monkeypatch.setenv(debugger_gate.VARIABLE, "")
    cann.load_cann.__wrapped__()
    assert given == [{"StackSize": {"aicore_stack_size": 131072}} if debugged else None]
