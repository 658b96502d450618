"""Real CMake runs the generated project against a recording stand-in, since no toolkit is here."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.packages import AWKWARD, CHECKOUT, execute, succeed, without_packages

from comm_ops.build import cann_project
from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import CMAKE_MODULES, find_toolkit
from comm_ops.build.compiler import BuildError
from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_library import HOST_INCLUDES
from comm_ops.build.source_hash import includes_hash, source_hash
from comm_ops.declaration import find_operator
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
