"""A pytest plugin for environments without the `test` extra, such as the one `--verify` makes.

A test that needs a missing package is skipped, and the summary says so. Under `build.sh --test`,
which installs them all, it fails instead.
"""

import os
from pathlib import Path

import pytest

from comm_ops.packaging.environment import FULL_TESTS
from comm_ops.packaging.requirements import declared_requirements, unmet

_CHECKOUT = Path(__file__).resolve().parents[2]
_EXTRA = {each.partition(">=")[0]: each for each in declared_requirements(_CHECKOUT, "test")}
_NOT_INSTALLED = "not installed: "


def _skip_without(names):
    if missing := unmet(_EXTRA[name] for name in names):
        message = _NOT_INSTALLED + ", ".join(missing)
        if os.environ.get(FULL_TESTS):
            pytest.fail(f"{message}, and the full test command skips nothing for that")
        pytest.skip(message)


class _Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if isinstance(error.__cause__, ModuleNotFoundError):
                module = str(error.__cause__.name).partition(".")[0].replace("_", "-")
                _skip_without({module, f"pytest-{module}"} & _EXTRA.keys())
            raise


def pytest_configure(config):
    for marker in (
        "needs(*packages): uses these packages of the test extra; with no name, all of them",
        "xdist_group(name): as in pytest-xdist, which may not be installed",
    ):
        config.addinivalue_line("markers", marker)


def pytest_pycollect_makemodule(module_path, parent):
    return _Module.from_parent(parent, path=module_path)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        _skip_without(marker.args or _EXTRA)


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    lists = [reason.partition(_NOT_INSTALLED)[2] for reason in reasons if _NOT_INSTALLED in reason]
    if lists:
        missing = ", ".join(sorted({name for each in lists for name in each.split(", ")}))
        terminalreporter.line(
            f"{len(lists)} tests or test files were skipped because these are not installed: "
            f"{missing}. `bash build.sh --test` installs them.",
            yellow=True,
        )
