"""A pytest plugin that lets two runs share the suite, so that CI runs no test twice."""

from pathlib import Path


def pytest_addoption(parser):
    add = parser.getgroup("comm-ops").addoption
    add("--save-passed", type=Path, metavar="FILE", help="list the tests that pass in FILE")
    add("--except-passed", type=Path, metavar="FILE", help="deselect the tests that FILE lists")


def pytest_collection_modifyitems(config, items):
    if path := config.getoption("except_passed"):
        passed = set(path.read_text("utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("save_passed"):
        passed = terminalreporter.stats.get("passed", [])
        path.write_text("".join(f"{report.nodeid}\n" for report in passed), "utf-8")
