"""The chip's memory spaces and lanes, its events, and whose fault a crash is."""

import contextlib
import ctypes

import numpy as np
import pytest
from support.sim_bench import _library, launch, marked_line

from comm_ops.declaration.socs import SOCS

VALUES = np.arange(256, dtype=np.float16)


@contextlib.contextmanager
def observed(throws=False):
    """Gives a function that returns the events so far, as lines."""
    kernels = _library("events")
    kernels.start_diary.restype = ctypes.c_void_p
    kernels.read_diary.restype = ctypes.c_char_p
    observer = ctypes.c_void_p.in_dll(_library("launcher"), "test_observer")
    observer.value = kernels.start_diary(throws)
    try:
        yield lambda: kernels.read_diary().decode().splitlines()
    finally:
        observer.value = None


def test_an_observer_gets_each_instruction_and_each_order():
    with observed() as events:
        assert launch("events.three_pipes", VALUES, out=VALUES).texts == []
    assert events()[:6] == [
        "DataCopy on MTE2: reads 256, writes 256 in 128 elements",
        "V follows DataCopy",
        "Abs on V: reads 128, writes 128 in 64 elements",
        "MTE3 follows Abs",
        "MTE3 follows DataCopy",
        "DataCopy on MTE3: reads 128, writes 128 in 64 elements",
    ]


def test_a_product_tells_its_work_and_its_unit_flag_is_an_order():
    with observed() as events:
        assert launch("events.product", out=VALUES, task="aic").texts == []
    first = events().index("Mmad on M: reads 1536, writes 2048 in 512 elements")
    assert events()[first + 1 : first + 3] == ["1000 multiply-adds", "FIX follows Mmad"]
    assert "Fixpipe on FIX: reads 1280, writes 400 in 200 elements" in events()[first + 3 :]


def cube_pipes(variant):
    return launch("events.cube_pipes", VALUES, out=0 * VALUES, variant=variant, task="aic")


def test_data_passes_through_l1():
    assert np.array_equal(cube_pipes(0).output, VALUES)


@pytest.mark.parametrize(
    ("variant", "marker", "words"),
    [
        (1, "load from L1", "bytes 0..512 of L1: no queue or MTE2_MTE1 flag"),
        (2, "multiply", "bytes 0..512 of L0A: no queue or MTE1_M flag"),
        (3, "store from L0C", "bytes 0..512 of L0C: no queue or M_FIX flag"),
        (4, "store from L1", "bytes 0..512 of out: no queue or FIX_MTE3 flag"),
    ],
)
def test_each_pipe_of_a_cube_core_has_a_lane(variant, marker, words):
    outcome = cube_pipes(variant)
    assert outcome.at_lines() == {("race-between-pipes", marked_line("events", marker))}
    assert words in outcome.texts[0]


@pytest.mark.parametrize(
    ("variant", "rule", "words"),
    [
        (0, "uninitialized", "bytes 0..512 of L0B"),
        (1, "ub-overflow", "takes bytes 65504..65568, but L0B has 65536"),
        (2, "invalid-argument", "DataCopy cannot write L0B; use LoadData"),
    ],
)
def test_each_space_has_its_own_size_and_shadow(variant, rule, words):
    (finding,) = launch("events.spaces", variant=variant, task="aic").findings
    assert finding["rule"] == rule
    assert words in finding["text"]


def test_a_vector_core_has_no_l1():
    (text,) = launch("events.l1_on_a_vector_core").texts
    assert "Duplicate writes L1, which a vector core does not have" in text


def test_a_crash_in_the_simulator_is_not_the_kernels():
    outcome = launch("events.faults_in_the_simulator")
    assert outcome.at_lines() == {("simulator-fault", marked_line("events", "last call"))}
    assert "the simulator itself failed (Segmentation fault)" in outcome.texts[0]
    assert "kernel crashed" not in outcome.texts[0]


def test_an_exception_in_the_simulator_is_not_the_kernels_crash():
    with observed(throws=True):
        (finding,) = launch("events.three_pipes", VALUES, out=VALUES).findings
    assert finding["rule"] == "simulator-fault"
    assert "(planted)" in finding["text"]


def test_a_stopped_kernel_runs_no_destructor():
    assert [each["rule"] for each in launch("events.stops_with_a_destructor").findings] == ["trap"]


def test_python_reads_the_table_of_chips():
    soc = SOCS["ascend950"]
    assert (soc.npu_arch, soc.core_version, soc.ub_bytes) == (3510, 310, 253952)
    assert soc.models == {64: "Ascend950PR_9589", 56: "Ascend950PR_9579", 72: "Ascend950PR_9599"}
    assert list(SOCS) == ["ascend910b", "ascend910_93", "ascend950"]
