import ctypes
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from comm_ops.build import toolchain
from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.toolchain import Source, Target, build, export_prebuilt
from comm_ops.errors import UsageError


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Gives an empty cache and a compiler that logs; returns a count of compilations so far."""
    log = tmp_path / "compiler.log"
    log.touch()
    wrapper = tmp_path / "cxx"
    wrapper.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\nexec g++ "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path / "my cache"))
    monkeypatch.delenv("COMM_OPS_WERROR", raising=False)
    return lambda: log.read_text().count(" -c ")


def make_target(root):
    (root / "include").mkdir(parents=True)
    (root / "include/value.h").write_text("#define VALUE 1\n")
    (root / "a.cpp").write_text('#include "value.h"\nextern "C" int value() { return VALUE; }\n')
    (root / "b.cpp").write_text('extern "C" int other() { return OTHER; }\n')
    sources = [root / "a.cpp", Source(root / "b.cpp", ["-DOTHER=7"])]
    return Target("libvalue.so", sources, [root / "include"], root=root)


def value_of(library):
    return ctypes.CDLL(str(library)).value()


def test_only_what_an_edit_touches_is_recompiled(tmp_path, compilations):
    root = tmp_path / 'it\'s a "项目" $x #1'
    target = make_target(root)
    first = build(target)
    assert (value_of(first), ctypes.CDLL(str(first)).other(), compilations()) == (1, 7, 2)
    assert (build(target), compilations()) == (first, 2)

    (root / "include/value.h").write_text("#define VALUE 2\n")
    assert (value_of(build(target)), compilations()) == (2, 3)
    (root / "include/value.h").write_text("#define VALUE 1\n")
    assert (build(target), compilations()) == (first, 3)


def test_a_new_header_that_hides_an_old_one_is_noticed(tmp_path, compilations):
    target = make_target(tmp_path / "p")
    build(target)
    (tmp_path / "p/value.h").write_text("#define VALUE 5\n")
    assert value_of(build(target)) == 5


def test_a_copy_elsewhere_shares_the_build_unless_it_is_for_debugging(tmp_path, compilations):
    here, there = make_target(tmp_path / "here"), make_target(tmp_path / "there")
    assert build(here) == build(there)
    assert build(replace(here, debug=True)) != build(replace(there, debug=True))


def test_concurrent_processes_compile_once(tmp_path, compilations):
    target = make_target(tmp_path / "p")
    script = (
        "from pathlib import PosixPath; from comm_ops.build.toolchain import *;"
        f"print(build({target!r}))"
    )
    ranks = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
        for _ in range(4)
    ]
    assert {rank.communicate()[0].strip() for rank in ranks} == {str(build(target))}
    assert compilations() == 2


def test_a_program_finds_its_libraries(tmp_path, compilations):
    library = build(make_target(tmp_path / "p"))
    folder = generated_folder({"m.cpp": 'extern "C" int other(); int main() { return other(); }'})
    program = build(Target("main", [folder / "m.cpp"], libraries=[library]))
    assert subprocess.run([program]).returncode == 7


def test_a_broken_header_is_reported_once_and_a_repair_is_picked_up(tmp_path, compilations):
    target = make_target(tmp_path / "p")
    header = tmp_path / "p/include/value.h"
    (tmp_path / "p/b.cpp").write_text('#include "value.h"\n')
    header.write_text("#error planted\n")
    with pytest.raises(BuildError) as raised:
        build(target)
    assert str(raised.value).count("error: #error planted") == 1
    header.write_text("#define VALUE 3\n")
    assert value_of(build(target)) == 3


def test_werror_applies_to_cached_objects_too(tmp_path, compilations, monkeypatch):
    target = make_target(tmp_path / "p")
    (tmp_path / "p/b.cpp").write_text("int f(int unused) { return 0; }\n")
    build(target)
    monkeypatch.setenv("COMM_OPS_WERROR", "1")
    with pytest.raises(BuildError, match="unused"):
        build(target)


def test_a_prebuilt_library_needs_no_compiler_until_it_is_stale(
    tmp_path, compilations, monkeypatch
):
    export_prebuilt(build(make_target(tmp_path / "checkout")), tmp_path / "prebuilt", "value")
    shutil.rmtree(os.environ["COMM_OPS_CACHE"])
    monkeypatch.setattr(toolchain, "PREBUILT_DIR", tmp_path / "prebuilt")
    monkeypatch.setenv("CXX", "no-such-compiler")
    installed = make_target(tmp_path / "installed")
    assert value_of(build(installed)) == 1
    (tmp_path / "installed/include/value.h").write_text("#define VALUE 2\n")
    with pytest.raises(UsageError, match=r"no C\+\+ compiler"):
        build(installed)


def test_an_unwritable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(UsageError, match="COMM_OPS_CACHE"):
        build(make_target(tmp_path / "p"))
