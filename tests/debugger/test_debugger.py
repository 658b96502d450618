"""`comm-ops debug OP`, through real gdb. Tests share a session, as each takes seconds."""

import shutil

import numpy as np
import psutil
import pytest
from support.gdb_session import Transcript, kernel_line

from comm_ops.cases.calls import calls_of
from comm_ops.cases.inputs import make_input
from comm_ops.cases.selection import select_cases
from comm_ops.declaration.catalog import find_operator
from comm_ops.options import RunOptions

pytestmark = [
    pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb"),
    pytest.mark.multidevice,
]

OP = "all_gather_add"
WAIT, ADDED = kernel_line(OP, ".Wait("), kernel_line(OP, "cQueue_.EnQue(")


def line_of(place):
    return int(place.rpartition(":")[2])


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    commands = {
        "too early": "ascend info cores",
        "break": f"b {WAIT}",
        "run": "r",
        # Far longer than the timeout below, which must not count while a rank is held.
        "linger": "shell sleep 1",
        **{name: f"ascend info {name}" for name in ("devices", "cores", "tasks", "stream")},
        "blocks": "ascend info blocks -d",
        "frames": "bt",
        "step over the wait": "next",
        "cores after next": "ascend info cores",
        "step in": "step",
        "second break": "breakpoint set -f {} -l {}".format(*ADDED.split(":")),
        "list": "breakpoint list",
        "delete": "breakpoint delete 1",
        "list after delete": "breakpoint list",
        "continue": "c",
        "count": "print count",
        "gathered": "print gathered",
        "b": "print b",
        "c": "print c",
        "element": "print c.GetValue(3)",
        "global": "print b_",
        "variables": "var",
        "ub": "memory read -m UB -f float16[] 0 -c 2 -s 16 -E 1",
        "ub by pointer": "memory read -f float16[] comm_ops_sim_launches->cores[0]->ub+(3UL<<40) "
        "-c 2 -s 16 -E 1",
        "ub by tensor": "memory read -m UB -f float16[] c -c 1 -s 32",
        "gm": "memory read -m GM -f float16[] send_ -c 4 -s 8",
        "past ub": "memory read -m UB -f float16[] 196600 -c 1 -s 32",
        "l1": "memory read -m L1 -f float16[] 0",
        "other core": "ascend aiv 5",
        "cores on 5": "ascend info cores",
        "its b": "print b",
        "back": "ascend aiv 0",
        "step a parked core": "next",
        "cores at last": "ascend info cores",
        "no such core": "ascend aiv 99",
        "no cube": "ascend aic 0",
        "delete all": "breakpoint delete",
        "finish": "c",
    }
    words = [OP, "--rank", 1, "--timeout", 0.2]
    return Transcript(words, commands, cwd=tmp_path_factory.mktemp("debug"))


@pytest.fixture(scope="module")
def inputs():
    """Those of the first call, flattened, by name and rank."""
    operator = find_operator(OP)
    case = select_cases(operator, RunOptions(op=OP), "sim", 2)[0]
    call = calls_of(operator, case, (0, 1))[0]
    return {
        (tensor.name, rank): make_input(call, tensor, rank).ravel()
        for tensor in operator.inputs
        for rank in (0, 1)
    }


def shows(printed, values):
    return len(printed) >= 16 and np.array_equal(np.float16(printed), values[: len(printed)])


def test_a_breakpoint_stops_the_chosen_rank_in_the_kernel(session):
    assert "No kernel is running" in session["too early"]
    assert "Kernel all_gather_add, Device 1, CoreId 0, Type aiv" in session["run"]
    core = session.focused("cores")
    assert (core["stop reason"], int(core["Line"])) == ("breakpoint 1", line_of(WAIT))


def test_a_backtrace_ends_at_the_kernel(session):
    assert " all_gather_add_kernel" in session["frames"].rpartition("\n#")[2]


def test_the_run_still_passes_after_a_long_stop(session):
    assert session.status == 0 and "golden compare successfully" in session["finish"]


def test_info_tables(session):
    count = len(session.rows("cores"))
    device = session.focused("devices")
    assert count > 5 and (device["Device"], device["Aiv_Num"]) == ("1", str(count))
    assert int(device["Aiv_Mask"], 16) == 2**count - 1
    assert session.focused("tasks")["Invocation"] == OP
    assert session.focused("stream")["Type"] == "aiv"
    assert session["blocks"].count("\nBlock ") == count and ".Wait(" in session["blocks"]


def test_stepping_stays_on_its_core_while_the_others_pass_the_breakpoint(session):
    core, *others = session.rows("cores after next")
    assert core["*"] and int(core["Line"]) == line_of(WAIT) + 1
    assert {int(other["Line"]) for other in others} == {line_of(WAIT)}
    assert "AddTurn (" in session["step in"]


def test_breakpoints_are_listed_and_deleted(session):
    assert f":{line_of(WAIT)}\n" in session["list"] and f":{line_of(ADDED)}\n" in session["list"]
    assert f":{line_of(WAIT)}\n" not in session["list after delete"]
    assert "$_thread" not in session["list"]


def test_tensors_print_their_values(session, inputs):
    a, b = inputs["a", 0], inputs["b", 1]
    assert "LocalTensor<half> at UB 0x0" in session["gathered"]
    assert shows(session.numbers("gathered"), a) and shows(session.numbers("b"), b)
    assert shows(session.numbers("c"), a[:64] + b[:64])
    assert np.float16(session["element"].split("=")[1]) == a[3] + b[3]
    assert f"{b.size} elements" in session["global"] and shows(session.numbers("global"), b)
    assert "count = " in session["variables"] and "c = LocalTensor<half>" in session["variables"]


def test_memory_read(session, inputs):
    assert shows(session.numbers("ub"), inputs["a", 0][1:])
    assert [line[:11] for line in session["ub"].splitlines()] == ["0x00000002:", "0x00000012:"]
    assert session["ub by pointer"] == session["ub"]
    assert session.numbers("ub by tensor") == session.numbers("c")[:16]
    assert shows(session.numbers("gm"), inputs["a", 1]) and len(session["gm"].splitlines()) == 4
    assert "outside UB" in session["past ub"] and "aiv 0 has no L1" in session["l1"]


def test_another_core_comes_to_the_breakpoint_with_its_own_data(session, inputs):
    core, count = session.focused("cores on 5"), int(session["count"].split("=")[1])
    assert (core["CoreId"], int(core["Line"])) == ("5", line_of(ADDED))
    assert shows(session.numbers("its b"), inputs["b", 1][5 * count :])
    assert "Cannot focus aiv 99" in session["no such core"]
    assert "uses no aic cores" in session["no cube"]


def test_a_parked_core_steps_one_line(session):
    core = session.focused("cores at last")
    assert (core["CoreId"], int(core["Line"])) == ("0", line_of(ADDED) + 1)


def test_cube_cores_a_second_run_and_quitting(tmp_path):
    op = "tiled_matmul_all_reduce"
    commit = kernel_line(op, ".Commit(")
    commands = {
        "break": f"b {commit} if $_block() == 0",
        "first": "run",
        "alone": "ascend continue",
        "cores alone": "ascend info cores",
        "delete": "delete",
        "break on all": f"b {commit}",
        "second": "run",
        "other": "ascend aic 1",
        "cores": "ascend info cores",
        "start": "print start",
    }
    session = Transcript([op, "--shape", "256x64x512"], commands, cwd=tmp_path)
    assert session.focused("cores alone")["Block"] == "0"
    core = session.focused("cores")
    assert (core["Type"], core["CoreId"], int(core["Line"])) == ("aic", "1", line_of(commit))
    assert session["start"].endswith("= 0\n"), "the second run did not start afresh"
    assert session.status == 0 and "ERROR" not in session.whole
    working_in = [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
    assert str(tmp_path) not in working_in


@pytest.mark.soak
def test_a_crash_stops_at_its_line_and_still_gets_its_verdict(tmp_path):
    folder = shutil.copytree(find_operator("abs").directory, tmp_path / "experimental/abs")
    kernel = folder / "op_kernel/abs.cpp"
    fault = "if (GetBlockIdx() == 3) *static_cast<volatile int*>(nullptr) = 1;\n"
    kernel.write_text(kernel.read_text().replace("kernel.Process();", f"{fault}kernel.Process();"))
    commands = {"run": "run", "finished": "ascend aiv 0", "step": "next", "back": "ascend aiv 3"}
    session = Transcript(
        ["abs", "--project", ".", "--nproc=1"], commands | {"end": "c"}, cwd=tmp_path
    )
    assert "SIGSEGV" in session["run"] and "CoreId 3" in session["run"]
    assert "aiv 0 has finished" in session["step"] and "nullptr" in session["back"]
    assert session.status == 3 and "ERROR on sim" in session["end"]
