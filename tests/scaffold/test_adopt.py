"""`comm-ops adopt` and `comm-ops check` on a repository of our own."""

import contextlib
import io
import json
import shutil

import numpy as np
import pytest
from support.mock_repository import kernel, make_repository, opdef, tiling, write_files
from support.packages import snapshot
from support.sim_calls import edited, simulated

from comm_ops.cli.main import main
from comm_ops.declaration import find_operator
from comm_ops.errors import CallRefused, UsageError
from comm_ops.packaging.providers import find_provider


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = main(list(map(str, words)))
    return status, output.getvalue()


def verdicts(output):
    rows = (line.split() for line in output.splitlines() if not line.startswith(" "))
    known = ("drafted", "kept", "skipped", "failed", "builds", "fails")
    return {row[0]: row[1] for row in rows if len(row) > 2 and row[1] in known}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("theirs") / "their ops")


@pytest.fixture(scope="module")
def adopted(repository, tmp_path_factory):
    project, before = tmp_path_factory.mktemp("mine"), snapshot(repository)
    status, output = command("adopt", repository, "--project", project)
    assert snapshot(repository) == before
    return project, status, output


@pytest.fixture(scope="module")
def project(adopted):
    return adopted[0]


@pytest.fixture(scope="module")
def checked(project):
    status, output = command("check", "--project", project, "--report", project / "check.json")
    report = json.loads((project / "check.json").read_text())
    return status, output, {row["op"]: row for row in report["operators"]}


def call(operator, size=8, **options):
    y = np.zeros(size, np.float32)
    with simulated(operator, **options) as simulate:
        simulate(x=np.ones(size, np.float32), y=y)
    return y[0], {finding["rule"] for finding in simulate.findings}


def test_one_bad_operator_does_not_stop_the_rest(adopted):
    _, status, output = adopted
    assert status == 1 and "unreadable_def.cpp:1: nowhere.h" in output
    assert verdicts(output) == {
        **dict.fromkeys(("stepped", "doubled", "racy_custom", "needy_custom"), "drafted"),
        "doubled_experimental": "skipped",
        "unreadable": "failed",
    }


def test_what_operators_share_is_in_the_description_alone(repository, project):
    stepped = find_operator("stepped", project)
    assert stepped.checkout.include_dirs == (repository / "common/inc",)
    assert stepped.checkout.host_macros == ("BASE=100",)
    assert (stepped.include_dirs, stepped.host_macros, stepped.kernel_options) == ((), (), ())
    assert (stepped.sources, stepped.shared_sources) == ("index/stepped", ("index/kit/op_host",))
    racy = find_operator("racy_custom", project)
    assert racy.checkout.kernel_options == ("--cce-auto-sync=off",)
    assert (racy.kernel_options, racy.kernel_file) == (("-DFACTOR=4",), "racy/entry.cpp")


def test_shared_files_templates_and_installed_includes_all_take_effect(project):
    assert call(find_operator("stepped", project)) == (3 * 2 + 100 + 7, set())


@pytest.mark.parametrize(
    ("size", "words"),
    [
        (16, r"NewChipOffset was called.*arch35/stepped_tiling\.cpp"),
        (24, r"Tiler was called.*arch35/stepped_tiling\.cpp"),
        (32, "does not support ElewiseBaseTiling"),
    ],
)
def test_a_call_into_code_for_another_chip_is_an_error_that_names_it(project, size, words):
    with pytest.raises(CallRefused, match=words):
        call(find_operator("stepped", project), size)


def test_a_run_says_that_the_op_api_is_passed_over(project):
    notes = find_provider(find_operator("stepped", project), "sim").notes
    assert any("OpDef's own entry" in note for note in notes)


def test_auto_sync_off_shows_the_race_beside_an_operator_that_does_not_build(project):
    assert call(find_operator("racy_custom", project)) == (4 + 5, {"race-between-pipes"})


def test_an_operator_adopted_alone_keeps_auto_sync_off(tmp_path):
    files = {
        "op_host/CMakeLists.txt": "add_ops_compile_options(\n"
        "  OP_NAME Alone OPTIONS --cce-auto-sync=off\n  -Werror)",
        "op_host/alone_def.cpp": opdef("Alone"),
        "op_host/alone_tiling.cpp": tiling("Alone", "5"),
        "op_kernel/alone.cpp": kernel("alone", "4"),
    }
    sources = write_files(tmp_path / "source", files)
    assert command("new", "alone", "--project", tmp_path / "p", "--from", sources)[0] == 0
    assert call(find_operator("alone", tmp_path / "p")) == (4 + 5, {"race-between-pipes"})


def test_a_folder_that_every_kernel_gets_is_listed_where_kernels_get_it(tmp_path):
    files = {
        "CMakeLists.txt": "project(all)",
        "op_kernel/CMakeLists.txt": "npu_op_kernel_options(kernels ALL OPTIONS\n"
        "  -I${CMAKE_SOURCE_DIR}/third_party/library)",
        "third_party/library/library.h": "",
        "op_host/alone_def.cpp": opdef("Alone"),
        "op_kernel/alone.cpp": kernel("alone", "4"),
    }
    sources = write_files(tmp_path / "source", files)
    assert command("adopt", sources, "--project", tmp_path / "p")[0] == 0
    assert find_operator("alone", tmp_path / "p").include_dirs == ("third_party/library",)


def test_options_come_from_the_repositorys_table_too(project):
    assert call(find_operator("doubled", project), soc="ascend910_93") == (2, set())


def test_check_gives_a_row_for_each_operator(checked):
    status, output, report = checked
    built = dict.fromkeys(("stepped", "doubled", "racy_custom"), "builds")
    assert (status, verdicts(output)) == (1, {**built, "needy_custom": "fails"})
    assert {name: row["verdict"] for name, row in report.items()} == verdicts(output)
    assert (report["doubled"]["soc"], report["doubled"]["dtype_combinations"]) == (
        "ascend910_93",
        2,
    )
    assert "l0op" in report["stepped"]["notes"][0] and "l0op" in output
    assert "could not be built: op_host/arch35/stepped_tiling.cpp" in output


def test_check_lists_all_that_host_and_kernel_miss_in_every_dtype_and_key(checked):
    _, output, report = checked
    missed = {(each["part"], each["what"]) for each in report["needy_custom"]["problems"]}
    on_host = ("host/one.h", "host/two.h", "HostOne", "HostTwo")
    in_kernel = ("kernel/one.h", "KernelOne", "OnlyForHalf", "OnlyForKeyTwo")
    assert missed == {("host", each) for each in on_host} | {("kernel", each) for each in in_kernel}
    assert all(what in output for _, what in missed) and len(output.splitlines()) < 20


def test_check_passes_only_if_something_was_built(project, capsys):
    assert command("check", "doubled", "--project", project, "stepped")[0] == 0
    assert command("check", "doubled", "--project", project, "--soc", "ascend910b")[0] == 2
    assert "only for ascend910_93" in capsys.readouterr().err


def test_check_reports_a_broken_declaration_as_a_row(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    with edited(copy / "experimental/math/doubled/op.py", "Operator(", "Operator(,"):
        status, output = command("check", "doubled", "racy_custom", "--project", copy)
    assert (status, verdicts(output)) == (1, {"doubled": "fails", "racy_custom": "builds"})
    assert "SyntaxError" in output


def test_adopting_again_keeps_every_edit(repository, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    for path in (*copy.glob("repositories/*"), *copy.glob("golden/*.py")):
        path.write_text(path.read_text() + "# mine\n")
    declaration = copy / "experimental/math/stepped/op.py"
    declaration.write_text(declaration.read_text().replace('name="stepped"', 'name="renamed"'))
    declaration.parent.rename(declaration.parent.with_name("renamed"))
    before = snapshot(copy)
    (copy / "experimental/math/doubled/op.py").unlink()
    status, output = command("adopt", repository, "--project", copy, "--ops", "index,doubled")
    assert (status, verdicts(output)) == (0, {"renamed": "kept", "doubled": "drafted"})
    assert snapshot(copy) == before


def test_a_second_subfolder_extends_the_description(repository, project, tmp_path):
    assert command("adopt", repository / "math/doubled", "--project", tmp_path)[0] == 0
    assert "contrib" not in (tmp_path / "repositories/their-ops.toml").read_text()
    assert (
        command("adopt", repository / "contrib", "--project", tmp_path, "--ops=RacyCustom")[0] == 0
    )
    assert snapshot(tmp_path / "repositories") == snapshot(project / "repositories")


def test_a_name_that_another_checkout_has_taken_gets_an_ending(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    files = {"op_host/doubled_def.cpp": opdef("Doubled"), "op_kernel/doubled.cpp": ""}
    other = write_files(tmp_path / "fork/doubled", files).parent
    for verdict in ("drafted", "kept"):
        assert verdicts(command("adopt", other, "--project", copy)[1]) == {"doubled_fork": verdict}


def test_a_moved_checkout_needs_one_edit(repository, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    with edited(copy / "repositories/their-ops.toml", str(repository), "../moved"):
        status, output = command("check", "doubled", "--project", copy)
    assert status == 1 and f"root is {copy / 'moved'}, which is no folder" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["adopt", "{}/math", "--ops=dubled"], "Did you mean doubled?"),
        (["adopt", "{}/common"], "has no operator"),
        (["adopt", "{}/build.sh"], "is not a folder"),
        (["adopt", "{}", "--ops=,"], "names no operator"),
        (["adopt", "{}", "-j0"], "at least 1"),
        (["check"], "no experimental/ folder"),
    ],
)
def test_bad_usage_writes_nothing(repository, tmp_path, capsys, words, message):
    assert command(*(word.format(repository) for word in words), "--project", tmp_path)[0] == 2
    assert message in capsys.readouterr().err and snapshot(tmp_path) == {}


def test_new_reads_the_cmake_files_too(repository, tmp_path):
    words = ["--project", tmp_path, "--from", repository / "contrib/pair"]
    assert command("new", "racy_custom", *words)[0] == 0
    assert call(find_operator("racy_custom", tmp_path)) == (4 + 5, {"race-between-pipes"})
    assert command("new", "neither", *words)[0] == 2


def test_new_keeps_the_file_that_only_registers_a_template(repository, tmp_path):
    words = ["--project", tmp_path, "--from", repository / "index/stepped"]
    assert command("new", "stepped", *words)[0] == 0
    assert call(find_operator("stepped", tmp_path)) == (3 * 2 + 100 + 7, set())


def test_an_op_api_function_that_cannot_run_is_refused(project):
    with pytest.raises(UsageError, match="Leave it out"):
        call(
            find_operator("stepped", project).variant(
                "other", aclnn="aclnnSteppedV2", sources="index/stepped"
            )
        )
