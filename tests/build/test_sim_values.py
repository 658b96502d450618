"""Inputs passed by value, tiling that reads them, and what an OpDef asks for its outputs."""

import ctypes
import re

import numpy as np
import pytest
from support.c_calls import Handle, Int, Packed, Program
from support.jobs import run_job
from support.sim_calls import PROJECT, simulated
from support.thread_ranks import describe

from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import CallRefused

X = np.arange(7, dtype=np.float32)
ACL_TYPES = {"float32": 0, "float16": 1, "int32": 3, "int64": 9, "float64": 11, "complex64": 16}


def program(name):
    return Program(find_operator(name, PROJECT))


def tensor(*values, dtype="int32"):
    return Packed(np.array(values, dtype), ACL_TYPES[dtype], (len(values),), (1,))


def scalar(acl, value):
    acl.aclCreateScalar.restype = Handle
    return Handle(acl.aclCreateScalar(value.tobytes(), ACL_TYPES[value.dtype.name]))


def scalar_list(acl, values):
    acl.aclCreateScalarList.restype = Handle
    handles = (Handle * len(values))(*(scalar(acl, value) for value in values))
    return Handle(acl.aclCreateScalarList(handles, Int(len(values))))


TWO, SHIFTS = np.float32(2), (np.float32(10), np.float32(20))


def excerpt(start=(1,), scale=TWO, shifts=SHIFTS, backwards=0, peeks=False, variant=""):
    call, y = program("excerpt"), np.zeros(3, np.float32)
    values = scalar(call.acl, scale), scalar_list(call.acl, shifts)
    call(X, start, *values, tensor(backwards), None, peeks, y, variant=variant)
    assert call.simulator.take_findings() == []
    return y.tolist()


def test_the_entry_has_canns_two_forms():
    header = " ".join(program("excerpt").built.header.read_text().split())
    rest = (
        "*start, const aclScalar *scale, const aclScalarList *shifts, const aclTensor *backwards, "
        "const aclTensor *unusedOptional, bool peeks"
    )
    assert f"ExcerptGetWorkspaceSize( const aclTensor *x, const aclIntArray {rest}" in header
    assert f"ExcerptTensorGetWorkspaceSize( const aclTensor *x, const aclTensor {rest}" in header


def test_tiling_reads_an_array_and_a_tensor_that_it_declared():
    assert excerpt() == [12, 24, 16]
    assert excerpt(start=(4,), backwards=1) == [22, 30, 18]


def test_the_second_form_takes_a_tensor_for_the_array():
    assert excerpt(start=tensor(2, dtype="int64"), variant="Tensor") == [14, 26, 18]


@pytest.mark.parametrize("scale", [np.int64(-3), np.float16(-3), np.float64(-3)])
def test_a_scalar_takes_the_type_of_the_input_that_to_names(scale):
    assert excerpt(scale=scale) == [7, 14, 1]


def test_doubles_are_passed_as_floats():
    assert excerpt(shifts=(np.float64(0.5), np.float64(-1))) == [2.5, 3, 6.5]


@pytest.mark.parametrize(
    ("changed", "code", "words"),
    [
        ({"peeks": True}, 561002, "tiling reads the values of x, which are on the device"),
        ({"start": (5,)}, 561002, r"start has value 5, but needs 0 to 4 \(excerpt.cpp:"),
        ({"start": None}, 161001, "start is null"),
        ({"shifts": ()}, 161002, "shifts is an empty list"),
        ({"shifts": (np.int32(1),)}, 161002, "no such dtypes.*shifts int32"),
        ({"scale": np.complex64(1)}, 161002, "cannot be converted to or from complex64"),
    ],
)
def test_a_bad_value_is_refused(changed, code, words):
    with pytest.raises(CallRefused, match=words) as refusal:
        excerpt(**changed)
    assert refusal.value.code == code


def test_a_tensor_with_no_memory_passes_stage_one_but_is_not_launched():
    with pytest.raises(CallRefused, match="start has no memory") as refusal:
        excerpt(start=Packed(None, ACL_TYPES["int64"], (1,), (1,)), variant="Tensor")
    assert "aclnnExcerpt: start" not in str(refusal.value)


def test_a_declared_input_is_read_back_from_its_view():
    shifts, y = np.array([10, -1, 20], np.float32)[::2], np.zeros(3, np.float32)
    values = {"x": X, "shifts": shifts, "backwards": np.zeros(1, np.int32), "y": y}
    with simulated("excerpt") as call:
        call(**values, start=np.array([3], np.int16), scale=np.array([2], np.float32))
        assert y.tolist() == [16, 28, 20]
        with pytest.raises(CallRefused, match="scale has 2 elements"):
            call(**values, start=np.array([3]), scale=shifts)
        with pytest.raises(CallRefused, match="start has 1 elements of float32"):
            call(**values, start=X[:1], scale=X[:1])


def positives(x, fills=True, extra=0):
    """The shape and the values of `kept`, and `marks`."""
    call, kept, marks = program("positives"), np.zeros_like(x), np.zeros_like(x)
    handle = call.handle_of(kept)
    call(x, fills, extra, handle, marks)
    assert call.simulator.take_findings() == []
    sizes, count = ctypes.POINTER(Int)(), ctypes.c_uint64()
    assert call.acl.aclGetViewShape(handle, ctypes.byref(sizes), ctypes.byref(count)) == 0
    return sizes[: count.value], kept.tolist(), marks.tolist()


def test_outputs_get_their_computed_shape_and_the_initial_value_of_their_type():
    x = np.array([3, -1, 0, 5])
    assert positives(x.astype(np.float32)) == ([2], [3, 5, 0, 0], [3, -2.5, -2.5, 5])
    assert positives(x.astype(np.int32)) == ([2], [3, 5, 0, 0], [3, -7, -7, 5])


def test_an_initial_value_needs_set_need_atomic():
    assert positives(np.array([3, -1], np.float32), fills=False)[2] == [3, 0]


def test_an_opdef_can_ask_for_a_launch_with_empty_outputs():
    with pytest.raises(CallRefused, match=r"the shape \[1\], but it has room for 0"):
        positives(np.zeros(0, np.float32), extra=1)


def test_a_kernel_that_writes_no_shape_fails_the_call():
    with pytest.raises(CallRefused, match="kept has OutputShapeDependOnCompute, but the kernel"):
        positives(X, extra=-1)


@pytest.mark.parametrize("name", ["excerpt", "positives"])
def test_a_run_passes_them_and_matches_the_golden(name, tmp_path):
    arguments = [name, "--project", str(PROJECT), "--device", "sim", "--level", "L0"]
    job = run_job("alone", 1, arguments, tmp_path)
    assert job.status == 0, job.output


def test_a_run_fails_on_a_computed_shape_that_is_not_the_goldens(tmp_path):
    table = "op,shape,dtype,data,attributes\npositives,64,fp32,uniform,{'extra': 1}\n"
    (tmp_path / "cases.csv").write_text(table)
    arguments = ["positives", "--project", str(PROJECT), "--device", "sim", "--cases", "cases.csv"]
    job = run_job("alone", 1, arguments, tmp_path)
    said = re.search(r"shape \((\d+),\) for kept, but the golden defines (\d+) elem", job.output)
    assert job.status == 1 and said and int(said[1]) == int(said[2]) + 1, job.output


def test_a_shape_counts_as_computed_though_it_fills_the_tensor():
    arrays = {"x": X + 1, "kept": np.zeros_like(X), "marks": np.zeros_like(X)}
    with simulated("positives") as call:
        staged = call.entry.stage_one({name: describe(each) for name, each in arrays.items()})
        staged.watch_shapes(["kept", "marks"])
        workspace = call.device.allocate(staged.workspace_size)
        staged.launch(workspace.address)
        workspace.free()
    assert staged.computed_shapes == {"kept": (7,)}
