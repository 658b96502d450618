"""A store outside a tensor is seen whatever its value, through each kind of `--impl`."""

import json
import os
import shutil
from unittest import mock

import pytest
from support.cann_stand_in import stand_in_environment
from support.jobs import run_job
from support.straying.task import OPERATOR, PROJECT

from comm_ops.build.cpu_operator import CPU_DIR
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import golden_file
from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = pytest.mark.xdist_group("straying")

PAST_C = "bytes past the end of c"
OWN_LOOPS = "extern const InstructionSet kOwn"
NEAR = {
    "adds_one_more": PAST_C,
    "copies_one_more": PAST_C,
    "accumulates": PAST_C,
    "takes_abs": PAST_C,
    "takes_max": PAST_C,
    "stores_zero": PAST_C,
    "in_one_call": "call 1 wrote",
    "fills_the_padding": PAST_C,
}
FURTHER = {
    "copies_one_before": "bytes before the start of c",
    "accumulates_past_an_input": "bytes past the end of a",
    "copies_between_inputs": "bytes past the end of b",
    "skips_the_guard": f"wrote up to 100001 {PAST_C}",
    "stores_zero_far_before": "before the start of c",
    "passes_the_padding": PAST_C,
}
UNCHANGING = {
    "puts_back": "read or wrote memory past the end of c",
    "puts_back_before": "read or wrote memory before the start of c",
}
STORES = NEAR | FURTHER | UNCHANGING
each_dtype = pytest.mark.parametrize("dtype", ["float32", "int8"])
each_impl = pytest.mark.parametrize("impl", ["aclnn", "torch"])


def outcomes_on(folder, device, soc, impls):
    strays = ["none", "reads_one_more", "skips_nan_past_an_input", *STORES]
    extra = {"outcomes": str(folder / "outcomes.json"), "impls": impls, "strays": strays}
    options = RunOptions(op=OPERATOR, project=str(PROJECT), device=device, soc=soc, extra=extra)
    outcome = launch("support.straying.task:run_strays", options, 1, "mpi")
    assert outcome.status == 0, outcome.result.message
    return json.loads((folder / "outcomes.json").read_text())


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    return outcomes_on(tmp_path_factory.mktemp("cpu"), "cpu", None, ["aclnn", "torch"])


@pytest.fixture(scope="module")
def on_npu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npu")
    variables = stand_in_environment(folder, OPERATOR, PROJECT)
    with mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}):
        return outcomes_on(folder, "npu", "ascend910b", ["aclnn"])


def assert_guard_fails(outcome, says):
    assert outcome["verdict"] == "fail" and not outcome["mismatches"]
    assert [each["kind"] for each in outcome["problems"]] == ["guard"]
    assert says in outcome["problems"][0]["text"]


@each_dtype
@each_impl
@pytest.mark.parametrize("stray", STORES)
def test_a_cpu_kernels_store_fails(on_cpu, impl, stray, dtype):
    assert_guard_fails(on_cpu[f"{impl} {stray} {dtype}"], STORES[stray])


@each_dtype
def test_what_stays_inside_passes_in_silence(on_cpu, on_npu, dtype):
    for outcome in (
        *(on_cpu[f"{name} {dtype}"] for name in ("aclnn none", "torch none", "python resizes")),
        on_npu[f"aclnn none {dtype}"],
    ):
        assert (outcome["verdict"], outcome["warnings"]) == ("pass", [])


@each_impl
def test_a_read_past_an_input_is_named_or_shows_through_a_max(on_cpu, impl):
    (mismatch,) = on_cpu[f"{impl} reads_one_more float32"]["mismatches"]
    assert "outside_read" in mismatch["patterns"]
    assert on_cpu[f"{impl} skips_nan_past_an_input float32"]["mismatches"]


@each_dtype
@pytest.mark.parametrize(
    ("function", "says"),
    [
        *((name, f"up to 1 {PAST_C}") for name in ("empty", "zeros", "clone")),
        ("far", "past the end of c"),
        ("temporary", "past the end of a tensor of shape (5, 19) from empty_like()"),
    ],
)
def test_what_a_python_function_allocates_is_guarded(on_cpu, function, says, dtype):
    assert_guard_fails(on_cpu[f"python {function} {dtype}"], says)


@each_dtype
def test_what_a_python_function_allocates_is_poisoned(on_cpu, dtype):
    (mismatch,) = on_cpu[f"python unwritten {dtype}"]["mismatches"]
    assert mismatch["patterns"] == ["never_written"]


@each_dtype
@pytest.mark.parametrize("stray", FURTHER)
def test_a_store_on_a_card_fails(on_npu, stray, dtype):
    assert_guard_fails(on_npu[f"aclnn {stray} {dtype}"], FURTHER[stray])


@each_dtype
@pytest.mark.parametrize("stray", NEAR)
def test_a_store_into_padding_on_a_card_is_one_warning(on_npu, stray, dtype):
    outcome = on_npu[f"aclnn {stray} {dtype}"]
    (warning,) = outcome["warnings"]
    assert outcome["verdict"] == "pass" and NEAR[stray] in warning and "padding" in warning


def test_strict_fails_on_a_store_into_padding(on_npu):
    (problem,) = on_npu["strict fills_the_padding float32"]["problems"]
    assert "padding" in problem["text"] and "--strict" in problem["text"]


def replace_in(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_our_all_gather_add_fails_without_its_tail_handling(tmp_path):
    """A copy with its own vector loops. On one rank, every value inside the outputs stays right."""
    ours, folder = find_operator("all_gather_add"), tmp_path / "experimental/mc2/all_gather_add"
    kernel = shutil.copytree(ours.directory / "op_cpu", folder / "op_cpu")
    shutil.copy(ours.directory / "op.py", folder)
    (tmp_path / "golden").mkdir()
    shutil.copy(golden_file(ours), tmp_path / "golden")
    for name in ("loops.h", "store_loops.h", "token_loops.h", "int8_loops.h", "portable.cpp"):
        shutil.copy(CPU_DIR / "simd" / name, kernel)
    replace_in(kernel / "loops.h", "{begin, (end - begin) % kCount}", "{begin, kCount}")
    replace_in(kernel / "portable.cpp", '"target.h"', '"simd/target.h"')
    replace_in(kernel / "portable.cpp", "constexpr InstructionSet kPortable", OWN_LOOPS)
    own = f"{OWN_LOOPS}; const Passes& passes = kOwn.by_element[int(Element::kFloat16)];"
    replace_in(kernel / "all_gather_add.cpp", "const Passes& passes = passes_for(args.dtype);", own)

    rows = "".join(f"all_gather_add,{shape},fp16\n" for shape in ("5x19", "4x16"))
    (tmp_path / "cases.csv").write_text(f"op,shape,dtype\n{rows}")
    arguments = ["all_gather_add", "--project", ".", "--device", "cpu", "--cases", "cases.csv"]
    job = run_job("alone", 1, arguments, tmp_path)
    ragged, whole = job.report["cases"]
    assert (job.status, whole["verdict"]) == (1, "pass"), job.output
    (rank,) = ragged["ranks"]
    assert not rank["mismatches"] and {each["kind"] for each in rank["problems"]} == {"guard"}
    for name in ("c", "gather_out"):
        assert f"wrote up to 2 bytes past the end of {name}" in job.output
