"""The search for an operator's binary, over real libraries that only say which one they are."""

import os
import platform
import shutil
import subprocess

import pytest
from support.packages import CHECKOUT

from comm_ops.build.source_hash import runtime_abi, source_hash
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError
from comm_ops.packaging.installed import OPAPI_LIBRARY
from comm_ops.packaging.provider import require_same_binaries
from comm_ops.packaging.providers import find_provider, remember_local_build
from comm_ops.packaging.record import RECORD_NAME, PackagedOperator, PackageRecord, hash_files

OPERATOR = find_operator("all_gather_add")


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", "")
    monkeypatch.delenv("ASCEND_OPP_PATH", raising=False)


def compile_library(path, op_type, number, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f"int aclnn{op_type}GetWorkspaceSize() {{ return 0; }}"
    text += f"int aclnn{op_type}() {{ return {number}; }}"
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", path, *flags]
    subprocess.run(command, input=text, text=True, check=True)


def make_package(folder, number=1, *, foreign=False, **facts):
    compile_library(folder / OPAPI_LIBRARY, "AllGatherAdd", number)
    (folder / "op_api/include/aclnnop").mkdir(parents=True)
    (folder / "op_api/include/aclnnop/aclnn_all_gather_add.h").touch()
    if not foreign:
        device = facts.get("device", "cpu")
        built_from = facts.pop("source_hash", source_hash(OPERATOR, device))
        usual = {"full": False, "device": device, "runtime_abi": runtime_abi(device)}
        PackageRecord(
            **{**usual, "soc": "ascend910b", **facts},
            vendor=folder.name.removesuffix("_transformer"),
            arch=platform.machine(),
            debug=False,
            comm_ops_version="0.0.1",
            operators={OPERATOR.name: PackagedOperator(built_from, OPAPI_LIBRARY)},
            files=hash_files(folder),
        ).write(folder)
    return folder


def source(*folders):
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = "".join(f"{folder}:" for folder in folders)


def configure(tmp_path, *names):
    (tmp_path / "opp/vendors/config.ini").write_text(f"load_priority={','.join(names)}\n")


def test_the_vendors_order_and_what_hides_what(tmp_path):
    first, second = (make_package(tmp_path / name, n) for n, name in enumerate("ab", 1))
    for number, name in enumerate(("left", "right"), 3):
        make_package(tmp_path / "opp/vendors" / name, number)
    configure(tmp_path, "left", "right")
    source(first, second)
    provider = find_provider(OPERATOR, "cpu")
    assert provider.load().aclnnAllGatherAdd() == 1
    assert sum(" hides the package " in note for note in provider.notes) == 3
    assert any(" hides the sources " in note for note in provider.notes)
    assert find_provider(OPERATOR, "cpu", vendor="right").load().aclnnAllGatherAdd() == 4
    source()
    assert find_provider(OPERATOR, "cpu").load().aclnnAllGatherAdd() == 3
    configure(tmp_path)
    assert find_provider(OPERATOR, "cpu").origin == "local"


def test_a_projects_sources_outrank_packages(tmp_path):
    source(make_package(tmp_path / "a"))
    provider = find_provider(OPERATOR, "cpu", project=CHECKOUT)
    assert provider.origin == "project"
    assert f"hides the package {tmp_path / 'a'}" in provider.notes[0]


def test_the_full_package_ranks_below_the_local_build_until_it_is_activated(tmp_path):
    full = make_package(tmp_path / "opp/vendors/comm_ops_full", full=True)
    configure(tmp_path, full.name)
    assert find_provider(OPERATOR, "cpu").origin == "local"
    source(full)
    assert find_provider(OPERATOR, "cpu").origin == "package"


def test_an_unknown_vendor_is_not_quietly_replaced_by_the_local_build(tmp_path):
    vendor = f"v{os.urandom(6).hex()}"
    with pytest.raises(UsageError, match=f"not built with --vendor_name={vendor}"):
        find_provider(OPERATOR, "cpu", vendor=vendor)
    remember_local_build(OPERATOR, vendor)
    assert find_provider(OPERATOR, "cpu", vendor=vendor).origin == "local"


def test_no_library_lists_where_it_looked(tmp_path):
    compile_library(tmp_path / "other" / OPAPI_LIBRARY, "Other", 0)
    (tmp_path / "empty").mkdir()
    source(tmp_path / "gone", tmp_path / "empty", tmp_path / "other")
    with pytest.raises(UsageError, match="no library provides aclnnAllGatherAdd") as raised:
        find_provider(OPERATOR, "npu")
    reasons = ["no such folder", "has no op_api", "no such symbol", "config.ini", "no CANN toolkit"]
    lines = str(raised.value).splitlines()[1:]
    assert all(reason in line for reason, line in zip([*reasons, "built-ins"], lines, strict=True))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda library: library.unlink(), "^no library"),
        (lambda library: library.write_text("not a library"), "did not load"),
        (lambda library: compile_library(library, "Other", 0), "^no such symbol.*aclnnOther"),
        (lambda library: (library.parents[2] / RECORD_NAME).write_text("{"), "reinstall"),
        (lambda library: (library.parents[2] / RECORD_NAME).write_text('{"format":9}'), "format 9"),
    ],
)
def test_a_broken_package_is_named_and_not_passed_over(tmp_path, damage, message):
    source(make_package(tmp_path / "a"))
    damage(tmp_path / "a" / OPAPI_LIBRARY)
    with pytest.raises(UsageError, match=message):
        find_provider(OPERATOR, "cpu").load()


def test_the_wrong_kind_of_package(tmp_path):
    source(make_package(tmp_path / "a", device="sim", soc="ascend950"))
    with pytest.raises(UsageError, match="simulator package, which cannot run on an NPU"):
        find_provider(OPERATOR, "npu")
    with pytest.raises(UsageError, match="built for ascend950, but this run is on ascend910b"):
        find_provider(OPERATOR, "sim", soc="ascend910b")
    on_cpu = find_provider(OPERATOR, "cpu")
    assert (on_cpu.origin, "it is a simulator package" in on_cpu.notes[0]) == ("local", True)
    source(make_package(tmp_path / "b", runtime_abi="another"))
    with pytest.raises(UsageError, match="another runtime"):
        find_provider(OPERATOR, "cpu")


def test_stale_and_altered_packages_say_so(tmp_path):
    source(make_package(tmp_path / "fresh"))
    assert not any("warning" in note for note in find_provider(OPERATOR, "cpu").notes)
    compile_library(tmp_path / "fresh" / OPAPI_LIBRARY, "AllGatherAdd", 2)
    assert "changed after it was built" in find_provider(OPERATOR, "cpu").notes[0]
    source(make_package(tmp_path / "old", source_hash="earlier"))
    assert "older than the sources" in find_provider(OPERATOR, "cpu").notes[0]


@pytest.mark.parametrize("line", ['load_priority="a"', "load_priority=a # b", "LOAD_PRIORITY=a"])
def test_a_config_line_that_is_not_understood_is_pointed_out(tmp_path, line):
    source(make_package(tmp_path / "fresh"))
    (tmp_path / "opp/vendors").mkdir(parents=True)
    (tmp_path / "opp/vendors/config.ini").write_text(line)
    assert "is not understood" in find_provider(OPERATOR, "cpu").notes[-1]


def test_ranks_must_run_the_same_binary_wherever_it_lies(tmp_path):
    folders = [make_package(tmp_path / "a"), tmp_path / "copy", make_package(tmp_path / "b", 2)]
    shutil.copytree(folders[0], folders[1])
    records = []
    for folder in folders:
        source(folder)
        records.append(find_provider(OPERATOR, "cpu").record())
    require_same_binaries(records[:2])
    with pytest.raises(UsageError, match=r"(?s)binaries differ.*rank 0, 1: .*rank 2: "):
        require_same_binaries(records)


def test_a_package_that_cann_built_runs_on_its_own_soc_only(tmp_path):
    folder = make_package(tmp_path / "opp/vendors/customize", foreign=True)
    compile_library(tmp_path / "libnnopbase.so", "Base", 0)
    linked = ["-Wl,--no-as-needed", f"-L{tmp_path}", "-lnnopbase", f"-Wl,-rpath,{tmp_path}"]
    compile_library(folder / OPAPI_LIBRARY, "AllGatherAdd", 5, *linked)
    (folder / "op_impl/ai_core/tbe/kernel/ascend910_93").mkdir(parents=True)
    configure(tmp_path, "customize")
    assert find_provider(OPERATOR, "cpu").origin == "local"
    provider = find_provider(OPERATOR, "npu")
    assert provider.load().aclnnAllGatherAdd() == 5
    assert os.environ["ASCEND_CUSTOM_OPP_PATH"] == str(folder)
    with pytest.raises(UsageError, match="built for ascend910_93"):
        provider.require_soc("ascend910b")


def test_builtins_come_from_the_library_that_exports_them(tmp_path):
    compile_library(tmp_path / "lib64/libopapi_math.so", "Other", 0)
    compile_library(tmp_path / "lib64/libopapi.so", "MatmulAllReduce", 6)
    (tmp_path / "include/aclnnop").mkdir(parents=True)
    (tmp_path / "include/aclnnop/aclnn_matmul_all_reduce.h").touch()
    provider = find_provider(find_operator("matmul_all_reduce"), "npu")
    assert (provider.origin, provider.load().aclnnMatmulAllReduce()) == ("builtin", 6)


def test_an_operator_with_no_kernel_says_what_can_be_run_instead():
    with pytest.raises(UsageError, match=r"(?s)--device cpu.*--impl unfused.*--from SOURCES"):
        find_provider(find_operator("moe_distribute_dispatch_v2"), "sim", soc="ascend910_93")


def test_a_package_says_that_it_hides_an_operator_that_has_no_kernel_here(tmp_path):
    built_in = find_operator("matmul_all_reduce")
    compile_library(tmp_path / "a" / OPAPI_LIBRARY, "MatmulAllReduce", 1)
    (tmp_path / "a/op_api/include").mkdir()
    (tmp_path / "a/op_api/include/aclnn_matmul_all_reduce.h").touch()
    source(tmp_path / "a")
    for device, ending in (("sim", ""), ("npu", ", which CANN has built in")):
        (note,) = find_provider(built_in, device).notes
        assert note.endswith(f"hides the bundled operator matmul_all_reduce{ending}")
