"""The plugins of our own suite, in real pytest runs from which some packages are hidden."""

import sys
from pathlib import Path

import pytest
from support.packages import CHECKOUT, execute, without_packages

from comm_ops.packaging.environment import FULL_TESTS

FILES = {
    "conftest.py": """
import sys
from comm_ops.packaging import requirements

installed = requirements.installed_version
hidden = ("hypothesis", "pytest-xdist", "tree-sitter-cpp")
requirements.installed_version = lambda name: None if name in hidden else installed(name)
sys.modules["hypothesis"] = sys.modules["tree_sitter_cpp"] = None
pytest_plugins = ["support.missing_packages", "support.earlier_passes"]
""",
    "test_property.py": "from hypothesis import given",
    "test_marked.py": """
import pytest

@pytest.mark.needs("pytest-xdist")
def test_with_workers(): pass

@pytest.mark.xdist_group("one")
def test_plain(): pass

def test_plain_too(): pass
""",
}


@pytest.fixture
def run(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(*flags, full=None):
        path = f"{CHECKOUT}:{Path(__file__).parent}"
        variables = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, FULL_TESTS: full}
        command = [sys.executable, "-m", "pytest", "--strict-markers", *flags]
        done = execute(command, without_packages(tmp_path, **variables), tmp_path)
        return done.returncode, done.stdout

    return run


def test_a_missing_package_skips_and_is_named(run):
    status, output = run()
    assert status == 0 and "2 passed, 2 skipped" in output, output
    assert "are not installed: hypothesis, pytest-xdist." in output


def test_the_full_test_command_fails_on_a_missing_package(run):
    status, output = run("--continue-on-collection-errors", full=1)
    assert status == 1 and "2 passed, 2 errors" in output, output


def test_a_package_is_known_by_a_module_with_underscores(run, tmp_path):
    (tmp_path / "test_parser.py").write_text("import tree_sitter_cpp")
    status, output = run()
    assert status == 0 and "hypothesis, pytest-xdist, tree-sitter-cpp." in output, output


def test_any_other_missing_module_is_an_error(run, tmp_path):
    (tmp_path / "test_typo.py").write_text("import hypotesis")
    status, output = run()
    assert status == 2 and "No module named 'hypotesis'" in output


def test_a_second_run_takes_exactly_what_did_not_pass_in_the_first(run):
    assert run("-k", "not too", "--save-passed=passed")[0] == 0
    _, output = run("-v", "--except-passed=passed")
    assert "test_plain_too PASSED" in output and "test_with_workers SKIPPED" in output
    assert "1 passed, 2 skipped, 1 deselected" in output
