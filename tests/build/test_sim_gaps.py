"""A failing build lists every missing header and name at once, with the operator's lines."""

import os

import pytest

from comm_ops.build.compiler import BuildError, Compiler
from comm_ops.build.sim_errors import SimBuildError, explained, find_gaps
from comm_ops.build.sim_library import KERNEL_INCLUDES
from comm_ops.build.sim_scan import scan_kernel
from comm_ops.build.toolchain import Source, Target, build

BROKEN = """\
#include "kernel_operator.h"
#include "first/absent.h"
#include "own.h"
#include <third_absent.h>
void run(AscendC::LocalTensor<double> x, AscendC::TPipe pipe) {
  NoSuchParams params;
  params.rows = 1;
  AscendC::NoSuchCall(x);
  pipe.NoSuchMember();
  AscendC::Exp(x, x, 8, 1, AscendC::UnaryRepeatParams());
""" + "".join(f"  missing{number}();\n" for number in range(30))


@pytest.fixture
def broken(tmp_path):
    (tmp_path / "own.h").write_text('\n#include "../second_absent.h"\n')
    (tmp_path / "broken.cpp").write_text(BROKEN + "}\n")
    return Source(tmp_path / "broken.cpp", (), KERNEL_INCLUDES)


def places(gaps):
    return [(gap.what, os.path.basename(gap.file), gap.line) for gap in gaps]


def test_one_pass_finds_all_headers_names_and_other_errors_of_all_units(broken, tmp_path):
    (tmp_path / "other.cpp").write_text("int a = only_here + missing0;\n")
    gaps = find_gaps([broken, Source(tmp_path / "other.cpp")])
    assert places(gaps.headers) == [
        ("first/absent.h", "broken.cpp", 2),
        ("../second_absent.h", "own.h", 2),
        ("third_absent.h", "broken.cpp", 4),
    ]
    assert places(gaps.names) == [
        ("NoSuchParams", "broken.cpp", 6),
        ("AscendC::NoSuchCall", "broken.cpp", 8),
        ("AscendC::TPipe::NoSuchMember", "broken.cpp", 9),
        *((f"missing{number}", "broken.cpp", 11 + number) for number in range(30)),
        ("only_here", "other.cpp", 1),
    ]
    assert "does not take this element type" in gaps.others[0].what
    assert {gap.place for gap in gaps.others} == {f"{broken.path}:10"}


def test_a_build_error_has_the_list_and_stays_short(broken):
    with pytest.raises(SimBuildError) as raised, explained():
        build(Target("broken.so", [broken]))
    message = str(raised.value)
    assert "first/absent.h is unknown" in raised.value.summary
    assert f"Missing names:\n  {broken.path}:6: NoSuchParams\n" in message
    assert "missing29" in message and len(message.splitlines()) < 80


def test_a_missing_third_party_header_comes_with_the_command_that_installs_it(tmp_path):
    (tmp_path / "main.cpp").write_text("#include <nlohmann/json.hpp>\n")
    as_if_not_installed = Source(tmp_path / "main.cpp", ["-nostdinc"], [tmp_path])
    with pytest.raises(SimBuildError, match="apt install nlohmann-json3-dev"), explained():
        build(Target("broken.so", [as_if_not_installed]))


def test_a_failure_is_remembered_until_a_file_changes(tmp_path, monkeypatch):
    (tmp_path / "value.h").write_text("")
    (tmp_path / "main.cpp").write_text('#include "value.h"\nint a = value;\n')
    sources = [Source(tmp_path / "main.cpp")]
    first = find_gaps(sources)
    with monkeypatch.context() as patch:
        patch.delattr(Compiler, "run")
        assert find_gaps(sources) == first and first.names[0].what == "value"
    (tmp_path / "value.h").write_text("int value;\n")
    assert not find_gaps(sources)


def test_a_header_that_appears_later_is_found(tmp_path):
    (tmp_path / "main.cpp").write_text('#include "late.h"\n')
    assert find_gaps([Source(tmp_path / "main.cpp")]).headers
    (tmp_path / "late.h").write_text("")
    assert not find_gaps([Source(tmp_path / "main.cpp")])


def test_the_scan_goes_past_missing_headers_and_never_shows_preprocessed_code(broken, tmp_path):
    assert "missing29" in scan_kernel(broken.path, [], []).code
    (tmp_path / "own.h").write_text("#error not for this chip\n")
    with pytest.raises(BuildError, match="not for this chip") as raised:
        scan_kernel(broken.path, [], [])
    assert "missing29" not in str(raised.value)


def test_standard_headers_come_first_even_if_a_macro_changes_them(tmp_path):
    (tmp_path / "main.cpp").write_text(
        "constexpr int f() { assert(PASSES); return 1; }\nint a[f()];\n"
    )

    def compiles(*flags):
        return not find_gaps([Source(tmp_path / "main.cpp", flags, (), ["cassert"])])

    assert compiles("-DPASSES=1") and not compiles("-DPASSES=0")
    assert compiles("-DPASSES=0", "-DNDEBUG")


def test_a_remembered_failure_names_the_files_of_the_project_at_hand(tmp_path):
    for root in (tmp_path / "first", tmp_path / "second"):
        root.mkdir()
        (root / "main.cpp").write_text("int a = absent;\n")
        with pytest.raises(BuildError) as raised:
            build(Target("main.so", [root / "main.cpp"], root=root))
        assert raised.value.output.startswith(f"{root}/main.cpp:1:")
