"""Real CMake runs the generated project against a recording stand-in, since no toolkit is here."""

import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support.packages import AWKWARD, CHECKOUT, execute, succeed, without_packages

from comm_ops.build import cann_project
from comm_ops.build.cann_options import kernel_options
from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import CMAKE_MODULES, find_toolkit
from comm_ops.build.compiler import BuildError
from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_library import HOST_INCLUDES
from comm_ops.build.source_hash import includes_hash, source_hash
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError
from comm_ops.packaging.providers import find_provider
from comm_ops.packaging.record import read_record

FILES = {
    "twice/op.py": (
        "from comm_ops.declaration import *\n"
        'OPERATOR = Operator(name="twice", inputs=(Input("x", "N"),), outputs=(Output("y", "N"),),'
        ' sample=(8,), include_dirs=("../common",), kernel_options=("--cce-auto-sync=off",))'
    ),
    "twice/op_host/twice.cpp": '#include "../op_kernel/twice_tiling.h"\n#include "shared.h"\n',
    "twice/op_kernel/twice_tiling.h": "",
    "twice/op_kernel/twice.cpp": "",
    "common/shared.h": "",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        path = tmp_path / AWKWARD / "experimental" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / AWKWARD


@pytest.fixture
def env(tmp_path):
    home = tmp_path / "ascend"
    (home / CMAKE_MODULES).mkdir(parents=True)
    stand_in = Path(__file__).with_name("recording_asc.cmake")
    shutil.copy(stand_in, home / CMAKE_MODULES / "asc-config.cmake")
    (home / "compiler/ccec_compiler/bin").mkdir(parents=True)
    (home / "compiler/ccec_compiler/bin/bisheng").touch(0o755)
    return without_packages(tmp_path, CALL_LOG=tmp_path / "calls", COMM_OPS_CACHE=tmp_path / "c")


def build_command(project, *flags):
    return [sys.executable, "-m", "comm_ops", "build", "--project", project, *flags]


def test_a_variable_alone_is_no_toolkit(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert find_toolkit() is None


def test_a_shared_header_counts_in_the_hashes(tmp_path, project):
    operator = find_operator("twice", project)
    before = source_hash(operator, "cpu")
    (project / "experimental/common/shared.h").write_text("// edited")
    assert source_hash(operator, "cpu") != before
    (tmp_path / "far").mkdir()
    operator = operator.variant("twice", include_dirs=(str(tmp_path / "far"),))
    before = includes_hash(operator)
    (tmp_path / "far/far.h").touch()
    assert includes_hash(operator) != before


def test_make_clean_leaves_an_unpacked_sdist(project, env):
    (project / "dist/comm_ops-1.0").mkdir(parents=True)
    (project / "dist/comm_ops-1.0.tar.gz").touch()
    succeed(build_command(project, "--make_clean"), env)
    assert os.listdir(project / "dist") == ["comm_ops-1.0"]


@pytest.mark.needs("cmake")
def test_with_a_toolkit_the_same_command_packs_what_cann_built(tmp_path, project, env):
    flags = ["--pkg", "--experimental", "--soc=ascend910_93", "--ops=twice", "--vendor_name=acme"]
    assert "simulator" not in succeed(build_command(project, *flags), env)
    calls = [line.split(" ", 1) for line in (tmp_path / "calls").read_text().splitlines()]
    assert [name for name, _ in calls] == [
        *("configure", "package", "code_gen", "library", "library", "library"),
        *("kernel_sources", "kernel_options", "kernel_library", "package_add", "package_add"),
    ]
    given = dict(calls)
    assert given["configure"] == "Unix Makefiles;ascend910_93;Release"
    assert given["package"].startswith("acme_transformer;TYPE;RUN")
    assert given["kernel_sources"] == (
        "kernels;OP_TYPE;Twice;KERNEL_DIR;twice/op_kernel;KERNEL_FILE;twice.cpp"
    )
    assert re.fullmatch(
        "kernels;Twice;OPTIONS;-I/.*/include/0;--cce-auto-sync=off", given["kernel_options"]
    )
    assert calls[3][1].endswith("autogen/aclnn_twice.cpp")
    assert " " not in given["code_gen"]

    succeed(list(project.glob("build_out/cann-ops-transformer-acme_linux-*.run")), env)
    record = read_record(tmp_path / "ascend/opp/vendors/acme_transformer")
    assert (record.device, record.soc, list(record.operators)) == ("npu", "ascend910_93", ["twice"])


@pytest.mark.needs("cmake")
def test_a_full_package_leaves_out_what_the_chip_cannot_run(tmp_path, project, env):
    twice = project / "experimental/twice"
    limits = 'limits={"npu/ascend950": Limits(unsupported="it has no windows")}, sample='
    (twice / "op.py").write_text(FILES["twice/op.py"].replace("sample=", limits))
    full = build_command(project, "--pkg", "--soc=ascend950")
    alone = execute(full, env)
    assert alone.returncode == 2 and "none of these operators runs on ascend950" in alone.stdout

    for name, text in FILES.items():
        path = project / "experimental" / name.replace("twice", "thrice")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("twice", "thrice"))
    assert "Leaving out twice: it has no windows." in succeed(full, env)
    assert re.findall(r"OP_TYPE;(\w+)", (tmp_path / "calls").read_text()) == ["Thrice"]
    succeed([*full, "--ops=twice"], env)
    assert "OP_TYPE;Twice" in (tmp_path / "calls").read_text()


@pytest.mark.soak
@pytest.mark.needs("cmake")
def test_the_bundled_host_code_compiles_as_laid_out_for_cann(tmp_path, env):
    """With the simulator's headers in place of CANN's."""
    shutil.copytree(CHECKOUT / "experimental", tmp_path / "all/experimental")
    headers = ":".join(map(str, HOST_INCLUDES))
    succeed(build_command(tmp_path / "all", "--pkg"), {**env, "CPLUS_INCLUDE_PATH": headers})
    assert "OP_TYPE;ReduceScatterAdd" in (tmp_path / "calls").read_text()


@pytest.mark.needs("cmake")
def test_a_run_on_a_card_activates_the_local_build(project, env, monkeypatch):
    for name, value in {**env, "ASCEND_CUSTOM_OPP_PATH": ""}.items():
        monkeypatch.setenv(name, value)
    provider = find_provider(find_operator("twice", project), "npu", project=project)
    assert provider.origin == "project"
    assert os.environ["ASCEND_CUSTOM_OPP_PATH"] == str(provider.library.parents[2])


@pytest.mark.needs("cmake")
def test_canns_complaint_is_shown_and_nothing_is_packed(project, env):
    (project / "experimental/common/shared.h").write_text("#error planted\n")
    done = execute(build_command(project, "--pkg"), env)
    assert (done.returncode, "#error planted" in done.stdout) == (2, True)
    assert not (project / "build_out").exists()


@pytest.mark.needs("cmake")
def test_whatever_canns_build_reads_is_in_its_key(tmp_path, project, env, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    host = project / "experimental/twice/op_host"
    (host / "twice.cpp").write_text('#include "../beside/x.inl"\n')
    host.symlink_to(host.rename(tmp_path / "linked_op_host"))
    header = tmp_path / "beside/x.inl"
    header.parent.mkdir()
    header.touch()
    operators = [find_operator("twice", project)]
    settings, toolkit = BuildSettings("npu"), find_toolkit()
    first = build_with_cann(operators, settings, toolkit, "acme")
    # From here on any build fails, so only a hit can succeed.
    monkeypatch.setattr(cann_project, "cmake_commands", lambda *_: [["false"]])
    assert build_with_cann(operators, settings, toolkit, "acme") == first
    (tmp_path / "ascend/compiler/version.info").touch()
    changes = [
        lambda: None,
        lambda: ((tmp_path / "ascend/compiler/version.info").unlink(), header.write_text("//")),
        lambda: (header.write_text(""), monkeypatch.setenv("CXXFLAGS", "-DMORE")),
    ]
    for change in changes:
        change()
        with pytest.raises(BuildError):
            build_with_cann(operators, settings, toolkit, "acme")
    monkeypatch.delenv("CXXFLAGS")
    assert build_with_cann(operators, settings, toolkit, "acme") == first


@pytest.fixture
def build_twice(tmp_path, project, env, monkeypatch):
    """Builds in this process. Gives the package, and the arguments of each of CANN's functions."""
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    def build(**settings):
        operators = [find_operator("twice", project)]
        made = build_with_cann(operators, BuildSettings("npu", **settings), find_toolkit(), "acme")
        lines = (tmp_path / "calls").read_text().splitlines()
        return made, dict(line.split(" ", 1) for line in lines)

    return build


@pytest.mark.needs("cmake")
def test_an_opdef_is_shown_ascend950_only_in_a_build_for_it(project, build_twice):
    (project / "experimental/common/shared.h").write_text(
        "#ifndef COMM_OPS_NO_ASCEND950\n#error Invalid socVersion ascend950 of op Twice\n#endif\n"
    )
    build_twice(soc="ascend910b")
    with pytest.raises(BuildError, match=r"(?s)Invalid socVersion.*does not know ascend950"):
        build_twice(soc="ascend950")


@pytest.mark.needs("cmake")
def test_the_sanitizer_is_a_build_of_its_own(tmp_path, build_twice):
    plain, given = build_twice()
    assert "sanitizer" not in given["kernel_options"].partition("include/0")[2]
    instrumented, given = build_twice(sanitizer=True)
    assert instrumented != plain
    assert given["kernel_options"].endswith(";-sanitizer;-g")
    (tmp_path / "ascend/compiler/version.info").write_text("Version=9.0.0")
    # There CANN ignores -sanitizer, and mssanitizer needs only the lines.
    assert build_twice(sanitizer=True, soc="ascend950")[1]["kernel_options"].endswith(";-g")


@pytest.mark.needs("cmake")
def test_host_code_gets_canns_log_header_and_its_libraries(tmp_path, project, build_twice):
    files = {
        "pkg_inc/op_common/log/log.h": '#include "dlog_pub.h"\n#include "op_common/export.h"\n',
        **dict.fromkeys(["pkg_inc/base/dlog_pub.h", "pkg_inc/op_common/export.h"], ""),
        **dict.fromkeys(["lib64/libunified_dlog.so", "lib64/liberror_manager.so"], ""),
    }
    for name, text in files.items():
        (tmp_path / "ascend" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "ascend" / name).write_text(text)
    (project / "experimental/common/shared.h").write_text('#include "log/log.h"\n')
    assert "--no-as-needed,-lunified_dlog,-lerror_manager" in build_twice()[1]["code_gen"]


@pytest.mark.needs("cmake")
def test_the_packed_kernel_sources_need_nothing_outside(
    tmp_path, project, build_twice, monkeypatch
):
    (tmp_path / "bloom").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "bloom"))
    sources = project / "experimental"
    (sources / "twice/op_kernel/twice.cpp").write_text('#include "k.h"\n#include "../op_host/t.h"')
    (sources / "twice/op_host/t.h").write_text("// tiling")
    (sources / "common/k.h").write_text("// kernel")
    package, given = build_twice()
    assert "oom" not in given["kernel_options"]
    copy = package / "op_impl/ai_core/tbe/acme_impl"
    include, _ = runpy.run_path(str(copy / "dynamic/twice.py"))["options"]
    assert os.listdir(include.removeprefix("-I")) == ["k.h"]
    assert os.listdir(copy / "dynamic/twice/op_host") == ["t.h"]


@pytest.mark.parametrize(("option", "words"), [("-DZOOM=zoom", '"oom"'), ("-DAXES=1,2", "commas")])
def test_a_kernel_option_that_cann_would_misread_is_refused(project, option, words):
    operator = find_operator("twice", project)
    fine = ("--oom", "--tiling_key=1,2")
    settings = BuildSettings("npu")
    assert kernel_options(operator.variant("twice", kernel_options=fine), settings) == list(fine)
    with pytest.raises(UsageError, match=f"{option}.*{words}"):
        kernel_options(operator.variant("twice", kernel_options=(option,)), settings)


@pytest.mark.needs("cmake")
def test_a_missing_python_package_names_the_interpreter(build_twice, monkeypatch):
    failing = [["python3", "-c", "import no_such_decorator"]]
    monkeypatch.setattr(cann_project, "cmake_commands", lambda *_: failing)
    with pytest.raises(BuildError, match=f"{shutil.which('python3')} -m pip install .*decorator"):
        build_twice()
