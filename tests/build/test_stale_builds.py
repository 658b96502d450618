"""Whatever can change the compiler's output must change the key."""

import logging
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from support.small_builds import (
    RETURNS_VALUE,
    defining,
    edit_unseen,
    script,
    target_in,
    value_of,
    write,
)

from comm_ops.build.compiler import BuildError, find_compiler
from comm_ops.build.compiler_identity import compiler_identity
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.errors import UsageError

INCLUDES_X = '#include "x.h"\n' + RETURNS_VALUE


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path_factory.getbasetemp() / "stale-builds"))
    monkeypatch.delenv("CXX", raising=False)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "p"


def relink(link, target):
    link.unlink()
    link.symlink_to(target)


def test_a_header_beside_a_linked_folder_is_followed(tmp_path, root):
    kernel = '#include "../common/x.h"\n' + RETURNS_VALUE
    for name, value in (("one", 1), ("two", 2)):
        write(tmp_path / name, {"op_kernel/a.cpp": kernel, "common/x.h": defining(value)})
    write(root, {"common/x.h": defining(99)})
    (root / "op_kernel").symlink_to(tmp_path / "one/op_kernel")
    target = target_in(root, source="op_kernel/a.cpp")
    assert value_of(target) == 1
    write(tmp_path, {"one/common/x.h": defining(3)})
    assert value_of(target) == 3
    relink(root / "op_kernel", tmp_path / "two/op_kernel")
    assert value_of(target) == 2


def test_an_edit_that_keeps_size_and_time_is_seen(root):
    target = target_in(write(root, {"a.cpp": INCLUDES_X, "x.h": defining(1)}))
    assert value_of(target) == value_of(target) == 1
    edit_unseen(root / "x.h", "1", "2")
    assert value_of(target) == 2


@pytest.mark.parametrize(
    ("include", "new"),
    [
        ('#include "deep/outer.h"', "first/deep/x.h"),  # beside the file that includes it
        ('#include "deep/outer.h"', "absent/x.h"),
        ('#include "deep/up.h"', "first/x.h"),
        ("#define NAME(stem) <stem.h>\n#include NAME(x)", "first/x.h"),
        ("#include <iso646.h>\n#include <x.h>", "last/iso646.h"),
        ("#include <cstdint>\n#include <x.h>", "last/stdint.h"),
    ],
)
def test_a_new_header_that_is_found_first_is_seen(root, include, new):
    files = {
        "a.cpp": f"{include}\n{RETURNS_VALUE}",
        "first/deep/outer.h": '#include "x.h"\n',
        "first/deep/up.h": '#include "../x.h"\n',
        "last/inner/.keep": "",
        "last/x.h": defining(1),
    }
    target = target_in(write(root, files), "absent", "first", "last", "last/inner")
    assert value_of(target) == 1
    write(root, {new: "#error the new header\n"})
    with pytest.raises(BuildError, match="the new header"):
        build(target)
    (root / new).unlink()
    assert value_of(target) == 1


@pytest.mark.parametrize(
    "test",
    [
        '#if __has_include("sub/x.h")',
        "#if __has_include ( \\\n<sub/x.h> )",
        "#define HAS(name) __has_include(name)\n#if HAS(<sub/x.h>)",
    ],
)
def test_a_header_that_is_only_asked_for_is_seen_to_come_and_go(root, test):
    source = f"{test}\n{defining(2)}#else\n{defining(1)}#endif\n{RETURNS_VALUE}"
    target = target_in(write(root, {"a.cpp": source}), "include")
    assert value_of(target) == 1
    write(root, {"include/sub/x.h": ""})
    assert value_of(target) == 2
    (root / "include/sub/x.h").unlink()
    assert value_of(target) == 1


def test_a_copy_that_pragma_once_passed_over_is_followed(root):
    source = '#define VALUE 1\n#include "a/x.h"\n#include "b/x.h"\n' + RETURNS_VALUE
    write(root, {"a.cpp": source, "a/x.h": "#pragma once\n"})
    shutil.copytree(root / "a", root / "b")
    assert value_of(target_in(root)) == 1
    write(root, {"b/x.h": "#undef VALUE\n" + defining(2)})
    assert value_of(target_in(root)) == 2


def test_what_a_system_header_includes_is_followed(root):
    outer = '#pragma GCC system_header\n#include "y.h"\n'
    target = target_in(write(root, {"a.cpp": INCLUDES_X, "x.h": outer, "y.h": defining(1)}))
    assert value_of(target) == 1
    write(root, {"y.h": defining(2)})
    assert value_of(target) == 2


def test_a_file_that_the_assembler_reads_is_followed(root):
    source = r'asm(".data\nbyte: .incbin \"byte.bin\"\n.text"); extern "C" char byte;'
    source = f"#pragma GCC visibility push(hidden)\n{source}\n#pragma GCC visibility pop\n"
    write(root, {"a.cpp": source + defining("byte") + RETURNS_VALUE, "data/byte.bin": "A"})
    assert value_of(target_in(root, "data")) == 65
    write(root, {"data/byte.bin": "B"})
    assert value_of(target_in(root, "data")) == 66


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_the_environments_include_path_counts(tmp_path, root, monkeypatch, variable):
    target = target_in(write(root, {"a.cpp": "#include <sub/x.h>\n" + RETURNS_VALUE}))
    write(tmp_path, {"one/sub/x.h": defining(1), "two/sub/x.h": defining(2), "early/sub/y": ""})
    monkeypatch.setenv(variable, str(tmp_path / "one"))
    assert value_of(target) == 1
    monkeypatch.setenv(variable, f"{tmp_path}/early:{tmp_path}/two")
    assert value_of(target) == value_of(target) == 2
    edit_unseen(tmp_path / "two/sub/x.h", "2", "3")
    assert value_of(target) == value_of(target) == 3
    write(tmp_path, {"early/sub/x.h": defining(4)})
    assert value_of(target) == 4
    link = tmp_path / "a link with a long name"
    link.symlink_to("one")
    monkeypatch.setenv(variable, str(link))
    assert value_of(target) == 1
    relink(link, "two")
    assert value_of(target) == 3
    monkeypatch.setenv(variable, ".")
    for folder, value in (("one", 1), ("two", 3)):
        monkeypatch.chdir(tmp_path / folder)
        assert value_of(target) == value


def test_a_precompiled_header_follows_its_own_headers(tmp_path, root, monkeypatch):
    write(tmp_path, {"system/standard": defining(1), "p/a.cpp": RETURNS_VALUE})
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(tmp_path / "system"))
    target = Target("libvalue.so", [Source(root / "a.cpp", standard_headers=["standard"])])
    assert value_of(target) == 1
    edit_unseen(tmp_path / "system/standard", "1", "2")
    assert value_of(target) == 2


def test_a_wrapper_is_seen_through(tmp_path, root, monkeypatch):
    real = shutil.which("g++")
    target = target_in(write(root, {"a.cpp": RETURNS_VALUE}))
    inner = script(tmp_path / "bin/inner", f'exec {real} -DVALUE=$ADDED "$@"')
    monkeypatch.setenv("CXX", str(script(tmp_path / "outer", f'exec {inner} "$@"')))
    for value in (1, 2):
        monkeypatch.setenv("ADDED", str(value))
        assert value_of(target) == value
    script(inner, f'exec {real} -DVALUE=3 "$@"')
    assert value_of(target) == 3


def test_an_upgrade_behind_the_driver_is_seen(tmp_path, root, monkeypatch):
    real = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    target = target_in(write(root, {"a.cpp": RETURNS_VALUE}))
    program = script(tmp_path / "programs/cc1plus", f'exec {real} -DVALUE=1 "$@"')
    monkeypatch.setenv("COMPILER_PATH", str(program.parent))
    assert value_of(target) == value_of(target) == 1
    edit_unseen(program, "VALUE=1", "VALUE=2")
    assert value_of(target) == 2


def test_native_means_another_thing_on_another_processor(tmp_path, root, monkeypatch):
    resolving = (
        'for word; do shift; [ "$word" = -march=native ] && word=-DVALUE=$PROCESSOR\n'
        'set -- "$@" "$word"; done; exec g++ "$@"'
    )
    monkeypatch.setenv("CXX", str(script(tmp_path / "cxx", resolving)))
    target = target_in(write(root, {"a.cpp": RETURNS_VALUE}), flags=["-march=native"])
    for value in (1, 2):
        monkeypatch.setenv("PROCESSOR", str(value))
        assert value_of(target) == value


def test_a_path_in_a_macro_is_part_of_the_code(tmp_path):
    for name in ("p", "longer"):
        root = write(tmp_path / name, {"a.cpp": defining("sizeof(WHERE)") + RETURNS_VALUE})
        assert value_of(target_in(root, flags=[f'-DWHERE="{root}/"'])) == len(str(root)) + 2


def test_a_file_on_the_link_line_is_followed(tmp_path, root):
    write(root, {"a.cpp": 'extern "C" int part();\n' + defining("part()") + RETURNS_VALUE})
    target = replace(target_in(root), link_flags=[f"-L{tmp_path}", "-l:part.o"])
    for value in (1, 2):
        source = f'extern "C" int part() {{ return {value}; }}'.encode()
        command = ["g++", "-fPIC", "-c", "-xc++", "-", "-o", tmp_path / "part.o"]
        subprocess.run(command, input=source, check=True)
        assert value_of(target) == value


def compiling_then(tmp_path, monkeypatch, action, *, before=":", after_source="a.cpp"):
    """A compiler around whose first compilation of a source the user does something."""
    body = (
        f'case "$*" in *"{after_source} "*) ;; *) exec g++ "$@" ;; esac\n'
        f'mkdir {tmp_path}/done 2>/dev/null || exec g++ "$@"\n'
        f'cd {tmp_path}/p; {before}; g++ "$@" || exit; {action}'
    )
    monkeypatch.setenv("CXX", str(script(tmp_path / "cxx", body)))


@pytest.mark.parametrize(
    ("before", "action", "value"),
    [
        (":", "cat ../two/x.h > ../one/x.h", 2),
        (":", "ln -sfn two ../link", 2),
        (":", "cp ../two/x.h x.h", 2),
        (":", "mv ../one ../old; mv ../two ../one", 2),
        ("cp -p ../one/x.h kept; cat ../two/x.h > ../one/x.h", "cp -p kept ../one/x.h", 1),
    ],
)
def test_a_change_during_the_compilation_is_not_filed_as_compiled(
    tmp_path, root, monkeypatch, before, action, value
):
    write(tmp_path, {"p/a.cpp": INCLUDES_X, "one/x.h": defining(1), "two/x.h": defining(2)})
    (tmp_path / "link").symlink_to("one")
    compiling_then(tmp_path, monkeypatch, action, before=before)
    assert value_of(target_in(root, tmp_path / "link")) == value


def test_an_edit_between_two_sources_does_not_mix_versions(tmp_path, root, monkeypatch):
    second = '#include "x.h"\nint second() { return VALUE; }\n'
    first = '#include "x.h"\nint second();\nextern "C" int value() { return VALUE * second(); }\n'
    write(root, {"a.cpp": first, "b.cpp": second, "x.h": defining(1)})
    compiling_then(tmp_path, monkeypatch, ":", before="sed -i s/1/3/ x.h", after_source="b.cpp")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert value_of(Target("libvalue.so", [root / "a.cpp", root / "b.cpp"])) == 9


def test_a_source_that_never_rests_is_an_error(tmp_path, root, monkeypatch):
    write(root, {"a.cpp": INCLUDES_X, "x.h": defining(1)})
    monkeypatch.setenv("CXX", str(script(tmp_path / "cxx", f'g++ "$@"; echo >> {root}/x.h')))
    with pytest.raises(UsageError, match="keeps changing"):
        build(target_in(root))


def test_a_missing_header_is_remembered_until_it_appears(root, caplog):
    target = target_in(write(root, {"a.cpp": INCLUDES_X}), "include")
    for is_first in (True, False):
        caplog.clear()
        with caplog.at_level(logging.INFO), pytest.raises(BuildError, match=r"x\.h: No such file"):
            build(target)
        assert ("compiling" in caplog.text) == is_first
    write(root, {"include/x.h": defining(1)})
    assert value_of(target) == 1


def test_what_cannot_matter_compiles_nothing(root, caplog, monkeypatch):
    target = target_in(write(root, {"a.cpp": INCLUDES_X, "x.h": defining(1), "y.h": ""}))
    first = build(target)
    write(root, {"x.h": defining(1), "y.h": "// unread", "z.h": ""})
    monkeypatch.setenv("PATH", f"{root}:{os.environ['PATH']}")
    with caplog.at_level(logging.INFO):
        assert build(target) == first
    assert not caplog.text


def test_a_parallel_make_around_a_build_does_not_change_the_compiler(monkeypatch):
    before = compiler_identity(find_compiler().command)
    monkeypatch.setenv("MAKEFLAGS", "-j4 --jobserver-auth=203,204")
    assert compiler_identity(find_compiler().command) == before
