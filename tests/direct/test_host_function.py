"""A plain host function gets the whole harness, on one rank and on several."""

import json
import re

import pytest
from support.direct_project import Project, place_of

from comm_ops.findings.entries import FILE_NAME, PLACEHOLDER

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("direct_functions")]


TWICE = """
from comm_ops.declaration import HostFunction, Input, Operator, Output

OPERATOR = Operator(
    name="twice",
    inputs=(Input("x", "N"),),
    outputs=(Output("y", "N"),),
    dtypes=("float16", "float32"),
    sample=(100,),
    direct=HostFunction("twice.cpp", {"fp16": "in_half", "fp32": "in_float"}),
    include_dirs=("../../sources",),
    include_first=("first.h",),
    macros=("FACTOR=2",),
    host_macros=("BLOCKS=2",),
)
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_every_level_passes(project):
    run = project.run("scale_add", "--level=all")
    assert run.status == 0, run.output
    passed = " ".join(run.ids("pass"))
    wanted = ["fp16", "fp32", "offset", "back_to_back", "overwritten", "factor_0", "no_b"]
    wanted += ["x_null", "y_null", "all_int16", "factor_too_high"]
    assert [words for words in wanted if words not in passed] == []
    assert "gets no strides" in run.reason("sliced")
    assert "cannot disagree about a shape" in run.reason("x_axis0_longer")
    assert "only the dtype of the whole call" in run.reason("x_int16")
    assert "device_0 scale_add golden compare successfully." in run.output
    assert "warning" not in run.output


@pytest.mark.parametrize(
    ("fault", "line", "words"),
    [
        ("long_store", "the store", r"out-of-bounds.* of y, which has 7182"),
        ("long_load", "the load", r"out-of-bounds.* of x, which has 7182"),
        ("store_to_input", "the wrong store", r"input-written.* of x, which is an input"),
        ("crash", "the crash", r"out-of-bounds"),
        # The first launch leaves the end of the workspace unwritten, and the second reads it.
        ("short_store", "the load", r"uninitialized.* bytes 7180..7182 of y"),
    ],
)
def test_a_fault_is_told_with_its_line_and_tensor(project, fault, line, words):
    run = project.run("scale_add", fault=fault)
    assert run.status in (1, 3), run.output
    assert place_of(line) in run.output
    assert re.search(words, run.output), run.output


def test_guards_see_a_store_of_the_host(project):
    run = project.run("scale_add", fault="host_store")
    assert run.status == 1
    assert "wrote up to 100 bytes past the end of y" in run.output


def test_the_workspace_is_poisoned(project):
    run = project.run("scale_add", "--no-sanitize", fault="short_store")
    assert run.status == 1
    assert "1 of 3591 elements" in run.output and "NaN" in run.output


def test_a_wrong_call_that_is_accepted_fails_and_runs_no_kernel(project):
    run = project.run("scale_add", "--level=l2", fault="no_check")
    assert run.status == 1
    assert sorted(each.rpartition("fp16_")[2] for each in run.ids("fail")) == [
        *("factor_too_high", "factor_too_low", "x_null", "y_null")
    ]
    assert "scale_add accepted a call in which x is NULL" in run.output
    assert "out-of-bounds" not in run.output


def test_a_race_is_replayed_and_can_be_accepted(project):
    run = project.run("scale_add", "--accept-findings", "--schedules=2", fault="no_wait")
    assert run.status == 1
    assert "race-between-pipes" in run.output
    file = project.root / FILE_NAME
    entries = file.read_text()
    file.unlink()
    bundle = run.report["cases"][0]["replay"].split()[-1]
    replayed = project.command("replay", bundle, "--launcher=mpi", fault="no_wait")
    assert replayed.returncode == 1
    assert place_of("the store") in replayed.stdout

    assert "DataCopyPad(y_gm[at], values, block(stored));" in entries
    file.write_text(entries.replace(PLACEHOLDER, "planted"))
    again = project.run("scale_add", fault="no_wait")
    assert again.status == 0, again.output
    assert "1 accepted finding" in again.output


def test_a_function_takes_the_communicator_and_its_rank(project):
    run = project.run("gather_scale", "--level=all", "--shape=100", ranks=3)
    assert run.status == 0, run.output
    passed = " ".join(run.ids("pass"))
    assert [w for w in ("halves", "delayed", "group_null", "y_null") if w not in passed] == []
    assert "by its name" in run.reason("group_unknown")


def test_shmem_runs_over_the_communicator_of_the_job(project):
    run = project.run("ring_add", "--level=all", "--shape=5000", ranks=2)
    assert run.status == 0, run.output
    passed = " ".join(run.ids("pass"))
    assert [w for w in ("halves", "delayed", "back_to_back") if w not in passed] == []
    assert "returns no status" in run.reason("x_null")


def test_a_missing_barrier_is_a_race_between_ranks(project):
    run = project.run("ring_add", ranks=2, fault="no_wait")
    assert run.status == 1, run.output
    assert "race-between-ranks" in run.output
    assert place_of("the load") in run.output


def test_a_refusal_on_one_rank_ends_the_kernel_of_the_other(project):
    run = project.run("ring_add", "--timeout=0", ranks=2, FUNCTION="ring_add_or_refuse")
    assert run.status == 3, run.output
    assert "ring_add_or_refuse returned 7" in run.output


def test_the_build_takes_the_settings_of_the_declaration(project):
    folder = project.root / "experimental/twice"
    folder.mkdir()
    (project.root / "sim_include").mkdir()
    (project.root / "sim_include/extra_kernel_api.h").write_text("using Number = half;")
    (folder / "first.h").write_text('#include "acl/acl.h"\n#include "scale.h"')
    (folder / "twice.cpp").write_text(
        "template <class T> void twice(GM_ADDR x, GM_ADDR y, int64_t n, void* stream) {\n"
        "  scale<T><<<BLOCKS, nullptr, stream>>>(x, nullptr, y, n, FACTOR, 0);\n}\n"
        "void in_half(GM_ADDR x, GM_ADDR y, int n, aclrtStream s) { twice<Number>(x, y, n, s); }"
        "void in_float(GM_ADDR y, GM_ADDR x, int n, aclrtStream s) { twice<float>(x, y, n, s); }"
    )
    (folder / "op.py").write_text(TWICE)
    (project.root / "golden/twice.py").write_text("def golden(x, *, rank): return 2 * x[rank]")
    run = project.run("twice", "--level=l1", "--shape=100")
    assert run.status == 0, run.output
    assert {"fp16", "fp32"} == {each.split("_")[2] for each in run.ids("pass")}


def test_check_builds_it_and_says_what_does_not_fit(project):
    declaration = project.root / "experimental/gather_scale/op.py"
    declaration.write_text(declaration.read_text().replace('"y"', '"z"'))
    done = project.command("check", "scale_add", "gather_scale", "--project=project", "--report=r")
    verdicts = [
        each["verdict"] for each in json.loads((project.folder / "r").read_text())["operators"]
    ]
    assert (done.returncode, verdicts) == (1, ["builds", "fails"])
    assert "nothing declared is named y; it has no parameter for z" in done.stdout


def test_pytest_runs_it(project):
    test = project.root / "tests/test_scale_add.py"
    test.parent.mkdir()
    test.write_text(
        'from comm_ops.pytest_plugin import operator_tests\ntest_it = operator_tests("scale_add")'
    )
    done = project.python("-m", "pytest", "-v", "-k", "l0", test)
    assert done.returncode == 0, done.stdout
    assert re.search(r"test_it\[sim.*l0_7x513.* PASSED", done.stdout), done.stdout
