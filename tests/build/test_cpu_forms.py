"""CPU kernels of declarations with rows, lists, derived sizes, in-place tensors and two groups."""

import contextlib
import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import sim_calls
from support.c_calls import Program
from support.thread_ranks import describe, on_ranks

from comm_ops.abi.binding import plain
from comm_ops.abi.header import read_prototype
from comm_ops.build.cpu_operator import build_cpu_operator
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator
from comm_ops.devices import TensorArgument
from comm_ops.errors import CallRefused

PROJECT = Path(__file__).with_name("cpu_project")
# CPU kernels for declarations that the simulator's tests use too.
KERNELS = {
    "survey": "Call& call, Call*) { call.barrier(); *static_cast<float*>(args.y.data()) = args.EP;",
    "raw_bytes": ") { memcpy(args.y.data(), args.x.data(), args.x.bytes());",
    "bare": ') { if (args.trap) throw Error(ACLNN_ERR_INNER, "trapped");',
}


def floats(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def with_cpu_kernel(project, name, old="", new=""):
    folder = project / "experimental" / name
    sources = sim_calls.PROJECT / "experimental" / name
    (folder / "op_cpu").mkdir(parents=True)
    declaration = (sources / "op.py").read_text().replace(old, new)
    # The Ascend C sources stay where they are, so that their objects are compiled once.
    (folder / "op.py").write_text(declaration.replace("name=", f"sources={str(sources)!r}, name="))
    rest = KERNELS[name] if KERNELS[name].startswith(")") else f", {KERNELS[name]}"
    (folder / "op_cpu/kernel.cpp").write_text(
        f'#include "arguments.h"\nvoid comm_ops::cpu::run(const Arguments& args{rest} }}\n'
    )
    return find_operator(name, project)


class CpuProgram(Program):
    def __init__(self, operator):
        super().__init__(find_operator(operator.name, sim_calls.PROJECT))
        self.built = build_cpu_operator(operator, BuildSettings("cpu"))
        self._library = ctypes.CDLL(str(self.built.library))


def program_for(operator, device):
    return Program(operator) if device == "sim" else CpuProgram(operator)


@pytest.mark.multidevice
@pytest.mark.parametrize(("name", "ranks"), [("spread", 2), ("accumulate", 1), ("grid_sum", 4)])
def test_every_level_passes(name, ranks, tmp_path):
    command = [sys.executable, "-m", "comm_ops", "run", name, "--project", PROJECT]
    command += ["--device", "cpu", "--level", "all", "--nproc", str(ranks)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"l1 +[1-9]\d* +0 +0 +0\n +l2 +[1-9]", done.stdout)


SHARED = floats(4)
VALID = {
    "spread": {
        "x": floats(3, 4),
        "capacity": 3,
        "y": floats(5, 4),
        "note": np.zeros(7, np.int32),
    },
    "accumulate": {
        "xs": [floats(1, 4), floats(2, 4)],
        "total": floats(4),
        "ys": [floats(1, 4), floats(2, 4)],
    },
    "grid_sum": {"x": floats(4), "y": floats(1, 4)},
}
REFUSALS = {
    "y is float32, but must be float64": ("spread", {"widen": True}),
    "x is float16, but must be float32": ("spread", {"x": floats(3, 4, dtype=np.float16)}),
    "mask has shape (3, 5), but must be (M, N)": ("spread", {"mask": floats(3, 5, dtype=bool)}),
    "mask has shape (4), but must be (M)": ("spread", {"mask": floats(4, dtype=bool)}),
    "y has shape (5, 3), but must be at least (Rows, N)": ("spread", {"y": floats(5, 3)}),
    "the rows do not fit": ("spread", {"note": np.zeros(5, np.int32)}),
    "capacity must be at least 0, not -1": ("spread", {"capacity": -1}),
    "rank_id is 1, but this is rank 0": ("spread", {"rank_id": 1}),
    "factors must not be NULL": ("spread", {"factors": None}),
    "ys has 1 tensors, but must have L": ("accumulate", {"ys": [floats(1, 4)]}),
    "ys[1] has shape (1, 4), but must be": ("accumulate", {"ys": [floats(1, 4), floats(1, 4)]}),
    "xs[1] has shape (2, 5), but must be": ("accumulate", {"xs": [floats(1, 4), floats(2, 5)]}),
    "total overlaps xs[0]": ("accumulate", {"total": SHARED, "xs": [SHARED[None], floats(2, 4)]}),
    "tp_world_size is 2, but the group has 0": ("grid_sum", {"tp_world_size": 2}),
    "names no communicator": ("grid_sum", {"group_tp": "nobody"}),
}


def call(name, **changes):
    values = {**VALID[name], **changes}
    lists = {key: list(map(describe, each)) for key, each in values.items() if type(each) is list}
    on_ranks(1, lambda rank: rank.call(find_operator(name, PROJECT), **{**values, **lists}))


@pytest.mark.parametrize("message", REFUSALS)
def test_stage_one_names_the_rule_that_was_broken(message):
    name, changes = REFUSALS[message]
    call(name)
    with pytest.raises(CallRefused, match=re.escape(message)):
        call(name, **changes)


def test_sizes_are_solved_in_any_order(tmp_path):
    folder = tmp_path / "experimental/late/op_cpu"
    folder.mkdir(parents=True)
    (folder.parent / "op.py").write_text(
        "from comm_ops.declaration import *\nOPERATOR = Operator(name='late', shape='A, B', "
        "sample=(2, 3), inputs=(Input('x', 'A*B'), Input('w', 'B')), outputs=(Output('y', 'A'),))"
    )
    (folder / "kernel.cpp").write_text(
        '#include "arguments.h"\nvoid comm_ops::cpu::run(const Arguments& args) {\n'
        "  *static_cast<float*>(args.y.data()) = 10 * args.A + args.B;\n}\n"
    )
    late, y = find_operator("late", tmp_path), floats(2)
    on_ranks(1, lambda rank: rank.call(late, x=floats(6), w=floats(3), y=y))
    assert y[0] == 23
    with pytest.raises(CallRefused, match=r"x has shape \(7\), but must be \(A\*B\)"):
        on_ranks(1, lambda rank: rank.call(late, x=floats(7), w=floats(3), y=y))


@pytest.mark.parametrize(("dtype", "length"), [("int4", 3), ("float8_e4m3fn", 6)])
def test_narrow_types_take_only_their_own_bytes(tmp_path, dtype, length):
    operator = with_cpu_kernel(tmp_path, "raw_bytes")
    memory = np.arange(length + 12, dtype=np.uint8)
    x = TensorArgument(memory.ctypes.data, (6,), dtype)
    on_ranks(1, lambda rank: rank.call(operator, x=x, y=memory[length:]))
    assert memory[length : 2 * length + 1].tolist() == [*range(length), 2 * length]


def test_an_operator_may_have_no_tensor(tmp_path):
    bare = with_cpu_kernel(tmp_path, "bare")
    on_ranks(1, lambda rank: rank.call(bare))
    with pytest.raises(RuntimeError, match="trapped"):
        on_ranks(1, lambda rank: rank.call(bare, trap=True))


DIFFERENCES = {
    "M": ({"x": floats(7, 8)}, "shape of x"),
    "bias": ({"bias": floats(8)}, "shape of bias"),
    "mode": ({"mode": 2}, "mode"),
    "word": ({"word": "other"}, "word"),
    "axes": ({"axes": (0,)}, "axes"),
}


def survey_errors(survey, first, second, changes):
    """Device 1 has the changes. `first` and `second` give each device's group and rank in it."""
    calls = [
        {
            "x": floats(4, 8),
            "bias": None,
            "mode": 1,
            "word": "plain",
            "axes": (0, 1),
            "y": floats(5),
        }
        | {"groupep": name, "grouptp": second.get(device, ""), "rankid": rank}
        | (changes if device == 1 else {})
        for device, (name, rank) in sorted(first.items())
    ]
    # Each device's header has its own order.
    prototype = read_prototype(survey.built.header, "aclnnSurvey")
    names = [plain(each.name).removesuffix("optional").replace("out", "y") for each in prototype]
    return survey.on_devices([[each[name] for name in names] for each in calls])


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("per_rank", [None, (), ("M", "mode", "axes")])
def test_both_devices_refuse_the_same_differences(tmp_path, device, per_rank):
    survey = program_for(
        with_cpu_kernel(tmp_path, "survey", '("M", "bias")', repr(per_rank)), device
    )
    with contextlib.ExitStack() as stack:
        name = survey.new_group(stack, 0, 1, 2)
        for differing, (changes, field) in DIFFERENCES.items():
            errors = survey_errors(survey, {rank: (name, rank) for rank in range(3)}, {}, changes)
            if differing in (("bias",) if per_rank is None else per_rank):
                assert errors == [None] * 3
            else:
                words = rf"disagree about the {field} in call \d+ \(Survey\): rank 1 has"
                assert all(re.search(words, error or "") for error in errors), errors


def test_a_disagreement_in_one_row_stops_the_whole_grid(tmp_path):
    survey = program_for(with_cpu_kernel(tmp_path, "survey"), "cpu")
    with contextlib.ExitStack() as stack:
        rows = [survey.new_group(stack, *row) for row in ((0, 1), (2, 3))]
        columns = [survey.new_group(stack, *column) for column in ((0, 2), (1, 3))]
        first = {device: (rows[device // 2], device % 2) for device in range(4)}
        second = {device: columns[device % 2] for device in range(4)}
        errors = survey_errors(survey, first, second, {"mode": 2})
        assert all("disagree about the mode" in errors[device] for device in (0, 1, 3))
        assert "disagree about the call on EP" in errors[2]
        assert survey_errors(survey, first, second, {}) == [None] * 4
