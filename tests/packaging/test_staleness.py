"""A package knows every file that it was built from, and its warning reaches every report."""

import json
import os
import shutil
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support.packages import CHECKOUT, execute, succeed, without_packages
from support.small_builds import edit_unseen, write

from comm_ops.bench.results import load_result
from comm_ops.build.reached_files import Reach, contents
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError
from comm_ops.packaging import vendor_folder
from comm_ops.packaging.record import RECORD_NAME, PackagedOperator
from comm_ops.packaging.staleness import staleness_of

DECLARATION = (
    "from comm_ops.declaration import *\n"
    'OPERATOR = Operator(name="twice", inputs=(Input("x", "N"),), outputs=(Output("y", "N"),),'
    ' sample=(8,), include_dirs=("../../../far",), shared_sources=("../../../shared",),'
    ' per_soc={"ascend950": {"include_dirs": ["../../../for_950"]}})'
)
INCLUDES = """
#include "../common/x.h"
#include "body.inl"
#include <far.h>
#include "chip.h"
#include "../other/installed.h"
#define NAME "computed.def"
#define OPENED_BY_THE_CODE "/proc/self/stat"
#include NAME
#if __has_include("optional.h")
#endif
"""
FILES = {
    "p/experimental/twice/op.py": DECLARATION,
    "p/experimental/twice/op_host/twice.cpp": "",
    "elsewhere/twice/op_kernel/twice.cpp": INCLUDES,
    "elsewhere/twice/op_kernel/body.inl": "",
    "elsewhere/twice/op_kernel/computed.def": "",
    "elsewhere/twice/common/x.h": '#include "../common/x.h"\n#include "y.h"\n',
    "elsewhere/twice/common/y.h": "",
    "elsewhere/other/op_kernel/installed.h": "",
    "linked/part.cpp": "",
    "far/far.h": "",
    "for_950/chip.h": "",
    "shared/taken.cpp": '#include "taken.h"\n',
    "shared/taken.h": "",
}


def linked_project(top):
    write(top, FILES)
    folder = top / "p/experimental/twice"
    (folder / "op_kernel").symlink_to("../../../elsewhere/twice/op_kernel")
    (folder / "op_host/more").symlink_to("../../../../linked")
    (folder / "op_host/loop").symlink_to(".")
    return find_operator("twice", top / "p")


def test_every_file_within_reach_counts_and_no_other(tmp_path):
    operator = linked_project(tmp_path / "one")

    def state(operator=operator):
        reach = Reach(operator, "sim", "ascend950")
        taken = operator.path_of("../../../shared/taken.cpp")
        return contents(reach.files(reach.shared_names([taken])))

    assert state() == state(linked_project(tmp_path / "two"))
    assert "/proc/self/stat" not in state()
    for name in (*list(FILES)[1:], "far/optional.h", "elsewhere/twice/op_kernel/far.h"):
        before = state()
        with open(tmp_path / "one" / name, "a") as file:
            file.write("// edited\n")
        assert state() != before, name
    before = state()
    write(tmp_path / "one", dict.fromkeys(["far/unread.h", "shared/unlinked.cpp"], ""))
    assert state() == before


def test_a_file_that_only_an_option_or_a_distant_macro_names_counts(tmp_path):
    named = ["far/by_macro.h", "far/by_option.h", "far/by_header.h", "extra/chip.h", "first.h"]
    operator = linked_project(write(tmp_path, dict.fromkeys(named, "")))
    write(tmp_path, {"far/far.h": '#define LATER "by_header.h"\n'})
    options = ("-DB=<by_option.h>", f"-I{tmp_path}/extra", "-include", f"{tmp_path}/first.h")
    operator = operator.variant("twice", macros=('A="by_macro.h"',), kernel_options=options)
    for device, count in (("npu", 5), ("sim", 3)):
        files = Reach(operator, device, "ascend910b").files().values()
        reached = {os.path.relpath(os.path.realpath(file.path), tmp_path) for file in files}
        assert reached & set(named) == set(named[:count])


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """A project's own all_gather_add, packed and installed. Then a far header was edited."""
    top = tmp_path_factory.mktemp("packed")
    folder = top / "p/experimental/all_gather_add"
    shutil.copytree(CHECKOUT / "experimental/mc2/all_gather_add", folder)
    write(top, {"far.h": "// 1\n"})
    with open(min(folder.glob("op_cpu/*.cpp")), "a") as file:
        file.write('#include "../../../../far.h"\n')
    env = without_packages(top)
    command = [sys.executable, "-m", "comm_ops", "build", "--project", top / "p", "--pkg"]
    printed = succeed([*command, "--ops=all_gather_add", "--soc=cpu"], env)
    assert "its all_gather_add hides the bundled operator" in printed
    succeed([*top.glob("p/build_out/*.run"), f"--install-path={top}/opp"], env)
    env["ASCEND_CUSTOM_OPP_PATH"] = str(top / "opp/vendors/custom_transformer")
    assert "stale" not in run(top, env, "--strict", status=0)
    edit_unseen(top / "far.h", "1", "2")
    return top, env


def run(top, env, *flags, status, project=True):
    command = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--device=cpu"]
    command += ["--launcher=mpi", "--nproc=2", *flags]
    command += [] if "--level=l2" in flags else ["--shape=8x16", "--dtype=fp16"]
    command += ["--project", top / "p", "--vendor_name=custom"] if project else []
    done = execute(command, env, cwd=top)
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.mark.multidevice
def test_the_warning_is_in_every_report(packed):
    top, env = packed
    printed = run(top, env, "--junit=r.xml", "--report=r.json", "--html=r.html", status=0)
    (warning,) = json.loads((top / "r.json").read_text())["warnings"]
    assert "is stale" in warning and warning.endswith(f"Changed: {top / 'far.h'}")
    assert printed.count(warning) == (top / "r.html").read_text().count(warning) == 1
    suite = ElementTree.parse(top / "r.xml").find("testsuite")
    assert suite.find("properties/property[@name='warnings']").get("value") == "1"
    assert warning in suite.findtext("testcase/system-out")
    for text in (warning, "hides the bundled operator all_gather_add", "ran: the CPU kernel"):
        assert text in suite.findtext("system-out")


@pytest.mark.multidevice
@pytest.mark.parametrize("level", ["l0", "l2"])
def test_strict_fails_on_it(packed, level):
    assert "--strict fails on it" in run(*packed, "--strict", f"--level={level}", status=1)


@pytest.mark.multidevice
def test_pytest_shows_it(packed):
    top, env = packed
    suite = '"all_gather_add", devices=["cpu"], level="l0", vendor_name="custom"'
    test = f"from comm_ops.pytest_plugin import operator_tests\ntest_op = operator_tests({suite})\n"
    write(top / "p", {"tests/test_op.py": test, "pytest.ini": ""})
    env = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "-p", "comm_ops.pytest_plugin.plugin"]
    command += ["--junitxml=r.xml", f"--basetemp={top / 'temporary'}"]
    printed = succeed(command, env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, cwd=top / "p")
    assert "is stale" in printed and "is stale" in (top / "p/r.xml").read_text()


@pytest.mark.multidevice
def test_a_benchmark_result_keeps_it(packed):
    top, env = packed
    command = [sys.executable, "-m", "comm_ops", "bench", "all_gather_add", "--device=cpu"]
    command += ["--launcher=mpi", "-b", "8K", "-e", "8K", "-n", "3", "--no-pin", "-J", "b.json"]
    succeed([*command, "--project", top / "p", "--vendor_name=custom"], env, cwd=top)
    assert any("is stale" in note for note in load_result(top / "b.json").notes)


@pytest.mark.multidevice
def test_a_package_that_hides_a_bundled_operator_says_so(packed):
    printed = run(*packed, status=0, project=False)
    assert "(the bundled operator all_gather_add)" in printed
    assert "built from a project's own all_gather_add" in printed


@pytest.mark.multidevice
def test_a_record_of_an_earlier_release_is_judged_as_before(packed, tmp_path):
    top, env = packed
    copy = shutil.copytree(env["ASCEND_CUSTOM_OPP_PATH"], tmp_path / "custom", symlinks=True)
    record = json.loads((copy / RECORD_NAME).read_text())
    del record["sources"]
    (copy / RECORD_NAME).write_text(json.dumps(record))
    run(top, env | {"ASCEND_CUSTOM_OPP_PATH": str(copy)}, "--strict", status=0)


def test_an_upgrade_of_the_helpers_leaves_a_released_package_fresh(tmp_path):
    declaration = (
        "from comm_ops.declaration import *\n"
        "from comm_ops.declaration.fused_helpers import FUSED_HELPERS\n"
        'OPERATOR = Operator(name="twice", inputs=(Input("x", "N"),), outputs=(Output("y", "N"),),'
        " sample=(8,), include_dirs=(FUSED_HELPERS,))"
    )
    folder = tmp_path / "experimental/twice"
    write(folder, {"op.py": declaration, "op_host/twice.cpp": "", "op_kernel/twice.cpp": ""})
    as_the_release_hashed_it = {"twice": PackagedOperator("4acf4746f619920dd09577ac", "")}
    record = SimpleNamespace(device="sim", sources={}, operators=as_the_release_hashed_it)
    operator, package = find_operator("twice", tmp_path), SimpleNamespace(record=record)
    assert not staleness_of(operator, package).stale
    (folder / "op_kernel/twice.cpp").write_text("// edited")
    assert staleness_of(operator, package).stale


def test_an_upgrade_leaves_a_projects_released_cpu_package_fresh(tmp_path):
    declaration = (
        "from comm_ops.declaration import *\n"
        'OPERATOR = Operator(name="twice", inputs=(Input("x", "N"),), outputs=(Output("y", "N"),),'
        " sample=(8,))"
    )
    folder = tmp_path / "experimental/twice"
    write(folder, {"op.py": declaration, "op_cpu/twice.cpp": ""})
    as_the_release_hashed_it = {"twice": PackagedOperator("a87e466e88ca7384639a4742", "")}
    record = SimpleNamespace(device="cpu", sources={}, operators=as_the_release_hashed_it)
    operator, package = find_operator("twice", tmp_path), SimpleNamespace(record=record)
    assert not staleness_of(operator, package).stale
    (folder / "op_cpu/twice.cpp").write_text("// edited")
    assert staleness_of(operator, package).stale


def test_an_edit_while_packing_is_not_vouched_for(packed, tmp_path, monkeypatch):
    project = shutil.copytree(packed[0] / "p", tmp_path / "p")
    write(tmp_path, {"far.h": "// 1\n"})
    build_operator = vendor_folder.build_operator

    def build_then_edit(*arguments):
        built = build_operator(*arguments)
        os.truncate(tmp_path / "far.h", 2)
        return built

    monkeypatch.setattr(vendor_folder, "build_operator", build_then_edit)
    operators = [find_operator("all_gather_add", project)]
    with pytest.raises(UsageError, match="changed meanwhile"):
        vendor_folder.make_vendor_folder(
            tmp_path, operators, BuildSettings("cpu"), full=False, version="0"
        )
