"""What a call carries through the generated entry and the tiling to the kernel."""

import shutil

import numpy as np
import pytest
from support.sim_calls import PROJECT, edited, simulated

from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import CallRefused

SEEN = (
    *("x", "last", "has_skipped", "inputs", "scale", "flag", "letter", "axis0", "axis1", "axis2"),
    *("cores", "ub", "dtype", "arch", "workspace"),
)


@pytest.fixture
def echo():
    with simulated("echo") as operator:
        yield operator


def seen_by(echo, dtype=np.float32, **changes):
    seen = np.full(32, np.nan, np.float32)
    x, last = np.arange(10, 16, dtype=dtype).reshape(2, 3), np.full(3, 9, dtype)
    echo(**{"x": x, "skipped": None, "last": last, "seen": seen, **changes})
    assert echo.findings == []
    assert not seen[len(SEEN) :].any(), "InitValue(0) did not clear the output"
    return dict(zip(SEEN, seen.tolist(), strict=False))


def test_attributes_and_nested_tiling_data_reach_the_kernel(echo):
    assert seen_by(echo, scale=0.25, flag=True, word="xyz", axes=(4, 5, 6)) == {
        "x": 11,
        "last": 9,
        "has_skipped": 0,
        "inputs": 3,
        "scale": 0.25,
        "flag": 1,
        "letter": ord("y"),
        "axis0": 4,
        "axis1": 5,
        "axis2": 6,
        "cores": 48,
        "ub": 196608 - 256,
        "dtype": 0,
        "arch": 2201,
        "workspace": 16 << 20,
    }


def test_an_absent_optional_attribute_has_its_default(echo):
    seen = seen_by(echo, axes=None)
    assert (seen["axis0"], seen["axis1"]) == (-1, -2)


def test_under_an_op_api_of_l0op_calls_an_absent_input_is_not_counted(tmp_path):
    folder = tmp_path / "experimental" / "echo"
    shutil.copytree(PROJECT / "experimental" / "echo", folder)
    (folder / "op_api").mkdir()
    (folder / "op_api" / "echo.cpp").write_text("namespace l0op {}\n")
    with (
        edited(folder / "op_host" / "echo.cpp", "GetInputShape(2) !=", "GetInputShape(1) !="),
        simulated(find_operator("echo", tmp_path)) as call,
    ):
        assert seen_by(call)["inputs"] == 2


def test_a_present_optional_input_moves_no_other(echo):
    seen = seen_by(echo, skipped=np.ones(3, np.float32))
    assert (seen["has_skipped"], seen["inputs"], seen["last"]) == (1, 3, 9)


def test_each_dtype_has_its_own_kernel(echo):
    seen = seen_by(echo, np.int16)
    assert (seen["x"], seen["dtype"]) == (11, 6)


def test_a_tiling_key_picks_its_own_tiling_class(echo):
    assert seen_by(echo, key=7)["x"] == 42


def test_auto_contiguous_copies_a_view(echo):
    view = np.arange(6, dtype=np.float32).reshape(3, 2).T
    assert seen_by(echo, x=view)["x"] == view[0, 1] != view.base.flat[1]


def test_tiling_and_kernel_see_the_chosen_chip():
    with simulated("echo", soc="ascend950", cores=72) as echo:
        seen = seen_by(echo)
    assert (seen["cores"], seen["ub"], seen["arch"]) == (72, 253952, 3510)


def test_empty_outputs_skip_tiling_and_launch(echo):
    x = np.ones((2, 3), np.float32)
    echo(x=x, skipped=None, last=x[0], seen=np.empty(0, np.float32), key=-1)
    assert echo.findings == []


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"x": None}, 161001, "x is null"),
        ({"word": None}, 161001, "word is null"),
        ({"last": np.ones(3, np.int16)}, 161002, "x float32, last int16"),
        ({"key": -5}, 561002, r"key -5 is negative \(echo.cpp:\d+\)[\s\S]*refused x float32 2x3"),
        ({"key": 99}, 561002, "SetBlockDim"),
        ({"key": 3}, 561003, "key 3, but the kernel's keys are: 0, 7"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(echo, changes, code, words):
    with pytest.raises(CallRefused, match=words) as refusal:
        seen_by(echo, **changes)
    assert refusal.value.code == code


def test_the_header_has_canns_names_and_order():
    built = build_sim_operator(find_operator("echo", PROJECT), BuildSettings("sim"))
    assert (
        "aclnnEchoGetWorkspaceSize( const aclTensor *x, const aclTensor *skippedOptional, "
        "const aclTensor *last, int64_t key, double scale, bool flag, char *word, "
        "const aclIntArray *axesOptional, const aclTensor *out, uint64_t *workspaceSize, "
        "aclOpExecutor **executor);"
    ) in " ".join(built.header.read_text().split())


@pytest.mark.parametrize(("half_mode", "expected"), [(1, [2.5, 0]), (2, [4.5, 0]), (20, [40.5, 1])])
def test_op_api_wraps_the_inner_entry_of_a_template_kernel(half_mode, expected):
    y = np.zeros(2, np.float32)
    with simulated("wrapped") as wrapped:
        wrapped(x=y.copy(), y=y, half_mode=half_mode)
    assert y.tolist() == expected


@pytest.mark.parametrize(
    ("size", "half_mode", "words"),
    [
        (3, 1, r"161002: y must be \[2\], not \[3\]"),
        (2, 3, "561003.*tiling chose key"),  # declared, but not selected
        (2, 4, "argument 1 cannot be 8"),
    ],
)
def test_op_api_and_template_keys_refuse_with_their_cause(size, half_mode, words):
    with simulated("wrapped") as wrapped, pytest.raises(CallRefused, match=words):
        wrapped(x=np.zeros(2, np.float32), y=np.zeros(size, np.float32), half_mode=half_mode)
