"""Tensor lists, tensors in place, narrow types and no tensors at all, through the C functions."""

import dataclasses
import shutil

import numpy as np
import pytest
from support.c_calls import Packed, Program
from support.sim_calls import PROJECT

from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import CallRefused, UsageError


def program(name):
    return Program(find_operator(name, PROJECT))


def matrix(rows, columns):
    return np.arange(rows * columns, dtype=np.float32).reshape(rows, columns) + rows


def weighed(xs, rows, weights):
    weigh, ys = program("weigh"), [np.zeros(x.shape, np.float32) for x in xs]
    weigh(xs, rows, weights, ys)
    assert weigh.simulator.take_findings() == []
    for x, y, weight in zip(xs, ys, weights, strict=True):
        np.testing.assert_array_equal(y, weight * x)


def test_a_kernel_gets_each_tensor_of_a_list_with_its_shape():
    rows = np.array([10, 20, 30], np.float32)
    weighed([matrix(2, 3), matrix(4, 5).T, matrix(1, 8)], rows, (2, -3, 5))
    assert rows.tolist() == [12, 25, 31]


def test_a_list_of_tensors_with_different_numbers_of_axes_keeps_its_addresses():
    weighed([matrix(2, 3), matrix(1, 4)[0]], np.zeros(2, np.float32), (7, 9))


def test_a_view_in_place_gets_the_result_and_its_gaps_stay():
    memory = np.array([10, -1, 20, -1], np.float32)
    weighed([matrix(2, 3), matrix(3, 1)], memory[::2], (1, 1))
    assert memory.tolist() == [12, -1, 23, -1]


def weigh_with(project, changes):
    folder = shutil.copytree(PROJECT / "experimental/weigh", project / "experimental/weigh")
    host = folder / "op_host/weigh.cpp"
    for old, new in changes.items():
        assert old in host.read_text()
        host.write_text(host.read_text().replace(old, new))
    return Program(find_operator("weigh", project))


def test_ignore_contiguous_keeps_one_view_from_another_inputs_auto_contiguous(tmp_path):
    weigh = weigh_with(tmp_path, {'Input("rows")': 'Input("rows").IgnoreContiguous()'})
    memory, xs = np.array([10, -1, 20, -1], np.float32), [matrix(2, 3), matrix(4, 3).T]
    ys = [np.zeros(x.shape, np.float32) for x in xs]
    weigh(xs, memory[::2], (1, 1), ys)
    weigh.simulator.take_findings()
    np.testing.assert_array_equal(ys[1], xs[1])
    assert memory.tolist() == [12, 2, 20, -1], "the kernel got the view's own memory"


def test_neither_a_lists_ignore_contiguous_nor_a_chips_auto_contiguous_counts(tmp_path):
    for_the_chip = 'OpAICoreConfig chip; chip.Input("rows").AutoContiguous(); AICore()'
    changes = {".AutoContiguous()": ".IgnoreContiguous()", "AICore()": for_the_chip}
    weigh = weigh_with(tmp_path, {**changes, '"ascend910b"': '"ascend910b", chip'})
    dense, rows = [matrix(2, 2)] * 2, np.zeros(4, np.float32)
    for name, xs, given in (("xs", [dense[0], dense[1].T], rows[:2]), ("rows", dense, rows[::2])):
        with pytest.raises(CallRefused, match=f"stage two.*561000.*{name}.* is not contiguous"):
            weigh(xs, given, (1, 1), [matrix(2, 2), matrix(2, 2)])


def test_a_store_past_one_tensor_of_a_list_names_it():
    weigh, memory = program("weigh"), np.zeros(64, np.float32)
    weigh([matrix(1, 2), matrix(1, 4)], memory[:2], (1, 1), [memory[16:18], memory[32:35]])
    (finding,) = weigh.simulator.take_findings()
    assert "of ys[1], which has 12" in finding["message"]


@pytest.mark.parametrize(
    ("xs", "ys", "code", "words"),
    [
        (None, [matrix(1, 1)], 161001, "xs is null"),
        ([matrix(1, 1), None], [matrix(1, 1)], 161001, r"xs\[1\] is null"),
        ([matrix(1, 1), np.ones(1, np.float16)], [matrix(1, 1)], 161002, r"xs\[1\] float16"),
        ([matrix(2, 2)], [matrix(2, 2).T], 161002, r"ys\[0\] must be contiguous"),
        ([], [matrix(1, 1)], 561002, "1 weights for 0 tensors"),
    ],
)
def test_a_bad_list_is_refused_with_the_tensors_index(xs, ys, code, words):
    with pytest.raises(CallRefused, match=words) as refusal:
        program("weigh")(xs, np.zeros(2, np.float32), (1,), ys)
    assert refusal.value.code == code


def test_lists_and_tensors_in_place_have_canns_types_and_names():
    assert (
        "( const aclTensorList *xs, aclTensor *rowsRef, const aclIntArray *weights, "
        "const aclTensorList *ysOut, uint64_t"
    ) in " ".join(program("weigh").built.header.read_text().split())


@pytest.mark.parametrize(
    ("acl_type", "shape", "strides", "expected"),
    [
        (29, (2, 3), (3, 1), [0x10, 0x32, 0x54]),
        (29, (3, 2), (1, 3), [0x30, 0x41, 0x52]),
        (35, (3,), (1,), [0x10, 0x32, 0x54]),
        (36, (2,), (2,), [0x10, 0x54]),
        (37, (1,), (1,), [0x10]),
    ],
)
def test_narrow_types_reach_their_own_kernel_packed(acl_type, shape, strides, expected):
    raw_bytes, y = program("raw_bytes"), np.zeros(2 + len(expected), np.uint8)
    raw_bytes(Packed(np.array([0x10, 0x32, 0x54], np.uint8), acl_type, shape, strides), y)
    assert raw_bytes.simulator.take_findings() == []
    assert y.tolist() == [acl_type, len(expected), *expected]


def test_an_operator_with_no_tensors_is_launched():
    bare = program("bare")
    bare(False)
    with pytest.raises(CallRefused):
        bare(True)
    assert [finding["severity"] for finding in bare.simulator.take_findings()] == ["fatal"]


def test_a_list_must_be_one_in_the_declaration_too():
    weigh = find_operator("weigh", PROJECT)
    plain = dataclasses.replace(weigh.inputs[0], count=None)
    with pytest.raises(UsageError, match="input xs is a tensor list only in the OpDef"):
        Program(dataclasses.replace(weigh, inputs=(plain, weigh.inputs[1])))
