"""Programs that `comm-ops compile` builds, and the Cube's memories, through real gdb."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.gdb_session import DEBUG, Transcript

pytestmark = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")

PROGRAMS = Path(__file__).with_name("programs")


def compiled(folder, source, *flags):
    program = folder / "program"
    command = [sys.executable, "-m", "comm_ops", "compile", PROGRAMS / source, "-o", program]
    subprocess.run([*command, *flags], check=True)
    return str(program)


def line_in(file, text):
    lines = (PROGRAMS / file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def break_at(file, text):
    return f"b {file}:{line_in(file, text)}"


def counted(period, *shape):
    return (np.arange(np.prod(shape)) % period - period // 2).reshape(shape)


A, B, BIAS = counted(251, 2, 32, 48), counted(13, 48, 64), counted(101, 64)
MISTAKES = {
    "memory read -m L2 0": "the memories are GM, UB, L1, L0A, L0B, L0C, BT, FB",
    "memory read -m L0B a2": "use -m L0A",
    "memory read -m BT 1000": "end outside BT (1024 bytes)",
    "memory matrix sum 4096 4096": "end outside L0C (131072 bytes)",
    "memory matrix -m L1 0 16 16": "Give the type",
    "memory matrix sum 0 16": "must be positive",
    "memory matrix sum kM kN -p 0:33,:": "no part of a matrix of 32 x 64",
    "memory matrix sum kM kN -p 3": "give rows and columns",
    "memory matrix sum kM kN -l zq": "invalid choice",
    "memory matrix sum kM nothing": 'No symbol "nothing"',
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    commands = {
        "break on the host": "t" + break_at("product.asc", "// launches"),
        "break": break_at("product.h", "// multiplied"),
        "host": "run",
        "run": "continue",
        "cores": "ascend info cores",
        **{name: f"print {name}" for name in ("a1", "a2", "b2", "sum", "bias2", "scales")},
        "frames": "bt",
        "all frames": "bt -no-filters",
        "element": "print sum.GetValue(17)",
        "L1": "memory matrix a1 kM kK",
        "L0A": "memory matrix a2 kM kK",
        "L0B": "memory matrix b2 kK kN",
        "L0C": "memory matrix sum kM kN",
        "GM": "memory matrix b kK kN",
        "part": "memory matrix -m l0c -f float32[] 0x800 32 64 -p 15:18,30:",
        "L0A transposed": "memory matrix a2 kK kM -l nn",
        "as int4": "memory matrix -m L1 -f int4 0 32 192",
        "read L1": "memory read -m L1 -f float16[] 0x1000 -c 2",
        "read L0A": "memory read -m L0A -f float16[] 0x200",
        "read L0B": "memory read -m L0B -f float16[] 0x400",
        "read L0C": "memory read sum -E 16 -s 64",
        "read BT": "memory read -m BT -f float32[] 0x40 -c 8",
        "read FB": "memory read -m FB -f float32[] 0x80 -c 4",
        **{mistake: mistake for mistake in MISTAKES},
        "other cube": "ascend aic 1",
        "its L0C": "memory matrix sum kM kN",
        "only the vector cores": "delete",
        "break in the other branch": break_at("product.h", "// copied") + " if $_block() == 3",
        "vector": "continue",
        "row": "print row",
        "elsewhere": "print elsewhere",
        "only the shared line": "delete",
        "break on both": break_at("product.h", "// on both"),
        "second launch": "continue",
        "second vector": "ascend aiv 2",
        "cores of the second": "ascend info cores",
        "step": "next",
        "a": "print a",
        "delete": "delete",
        "finish": "continue",
    }
    return Transcript([], commands, [compiled(folder, "product.asc", "-g")], cwd=folder)


def test_a_breakpoint_in_a_header_stops_a_template_kernel(session):
    core = session.focused("cores")
    assert (core["Type"], core["Filename"]) == ("aic", "product.h")
    assert int(core["Line"]) == line_in("product.h", "// multiplied")
    assert [row["Type"] for row in session.rows("cores")] == ["aic"] * 2 + ["aiv"] * 4
    assert "Kernel product" in session["run"] and "without its variables" not in session.whole
    assert session.status == 0 and "exited normally" in session["finish"]
    assert "product<T><<<2" in session["host"]
    assert "No breakpoint was hit" not in session["finish"]


def test_a_backtrace_shortens_only_long_names(session):
    assert " Multiply<...> (a=GlobalTensor<half>" in session["frames"]
    assert " product<comm_ops::sim::Float16<5> > (x1=" in session["frames"]


def test_a_backtrace_ends_at_the_kernel(session):
    assert "#1 " in session["frames"] and "#2 " not in session["frames"]
    assert "run_blocks" in session["all frames"]


def test_tensors_print_from_their_own_memories(session):
    places = {
        "a1": "<half> at L1 0x0, 1536 elements",
        "a2": "<half> at L0A 0x200, 1536 elements",
        "b2": "<half> at L0B 0x400, 3072 elements",
        "sum": "<float> at L0C 0x800, 2048 elements",
        "bias2": "<float> at BT 0x40, 64 elements",
        "scales": "at FB 0x80, 16 elements",
    }
    for name, place in places.items():
        assert place in session[name]
    product = A[0] @ B + BIAS
    assert session.numbers("a1") == session.numbers("a2") == A[0, :4, :16].ravel().tolist()
    assert session.numbers("b2") == B[:16, :4].T.ravel().tolist()
    assert session.numbers("sum") == product[:4, :16].ravel().tolist()
    assert session.numbers("bias2") == BIAS.tolist()
    assert session.numbers("scales") == np.float32(BIAS[:32]).view(np.uint64).astype(float).tolist()
    assert float(session["element"].split("=")[1]) == product[1, 1]


def test_memory_is_read_by_name(session):
    expected = {
        "L1": B[:2, :16],
        "L0A": A[0, 0, :16],
        "L0B": B[:16, 0],
        "L0C": (A[0] @ B + BIAS)[1, :16],
        "BT": BIAS,
        "FB": BIAS[:32],
    }
    for name, values in expected.items():
        assert session.numbers(f"read {name}") == values.ravel().tolist(), name


def test_fractals_print_as_rows(session):
    product = A @ B + BIAS
    nibbles = np.float16(A[0]).view(np.uint8)[..., None] >> np.array([0, 4]) & 15
    expected = {
        "L1": A[0],
        "L0A": A[0],
        "L0B": B,
        "L0C": product[0],
        "GM": B,
        "part": product[0, 15:18, 30:],
        "L0A transposed": A[0].T,
        "as int4": (nibbles.reshape(32, -1) ^ 8) - 8,
        "its L0C": product[1],
    }
    for name, matrix in expected.items():
        assert session.numbers(name) == matrix.ravel().tolist(), name
        assert len(session[name].splitlines()) == 1 + len(matrix)
    assert session["part"].startswith("32 x 64 float32 at L0C 0x800, as nz\n15: {")


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_a_message(session, mistake):
    assert MISTAKES[mistake] in session[mistake]


def test_vector_cores_and_another_instance_stop_in_the_same_source(session):
    assert "CoreId 3, Type aiv" in session["vector"]
    assert "at UB 0x20" in session["row"] and session.numbers("row") == A[0, 3].tolist()
    assert "with no buffer" in session["elsewhere"]
    assert "Type aic" in session["second launch"]
    core = session.focused("cores of the second")
    assert (core["Type"], int(core["Line"])) == ("aiv", line_in("product.h", "// on both"))
    assert "GlobalTensor<bfloat16_t>" in session["a"]
    assert session.numbers("a") == A[0, 0, :16].tolist()


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    """The command line of a shmem program, built without -g."""
    program = compiled(tmp_path_factory.mktemp("exchange"), "exchange.asc")
    # Holding the port keeps other tests from choosing it.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield [program, f"tcp://127.0.0.1:{port.getsockname()[1]}"]


@pytest.mark.multidevice
def test_one_rank_of_several_processes_is_held_while_its_peer_waits(exchange):
    commands = {
        "break": break_at("exchange.asc", "// received"),
        "run": "run",
        "received": "memory read -m UB -f int32[] 0x40 -s 4",
        "again": "run",
        "linger past the timeout": "shell sleep 1.5",
        "finish": "continue",
    }
    session = Transcript(["--rank", 1], commands, exchange)
    assert "Kernel exchange, Device 4" in session["run"] and "Device 4" in session["again"]
    assert session.numbers("received") == [100]
    assert session.whole.count("built without its variables") == 1
    assert "comm-ops compile -g" in session["run"]
    assert session.status == 0 and session["finish"].count("is done") == 2


@pytest.mark.multidevice
def test_a_missing_or_wrong_rank_gets_advice(exchange):
    commands = {"break": break_at("exchange.asc", "// received"), "run": "run"}
    assert "comm-ops debug --rank R" in Transcript([], commands, exchange)["run"]
    done = subprocess.run([*DEBUG, "--rank=3", "--", *exchange], capture_output=True, text=True)
    assert done.returncode == 2 and "among those that had: 0, 1" in done.stderr
