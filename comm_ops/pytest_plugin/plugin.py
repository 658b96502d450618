"""The hooks. pytest loads them in every project, so the harness is imported only when used."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from comm_ops.errors import UsageError
from comm_ops.pytest_plugin.suite import NODE_FIXTURE, REMARK

_OPTIONS: dict[str, dict[str, Any]] = {
    "device": {
        "action": "append",
        "choices": ("npu", "sim", "cpu"),
        "help": "test only this device, and fail if it is missing; repeatable",
    },
    "nproc": {"type": int, "metavar": "N", "help": "the rank count, in place of each file's"},
    "soc": {"metavar": "SOC", "help": "the chip of sim and npu"},
    "launcher": {"choices": ("torchrun", "mpi"), "help": "default: mpi, where it is installed"},
    "strict": {
        "action": "store_true",
        "help": "also fail on accepted findings, warnings and stale packages",
    },
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("comm-ops")
    for name, settings in _OPTIONS.items():
        group.addoption(f"--comm-ops-{name}", **settings)


# The older kind of wrapper, so that we break no project that has an older pytest.
@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Iterator[None]:
    """Many projects have a --device of their own, so we take only the short names left over."""
    yield
    group = parser.getgroup("comm-ops")
    for name, settings in _OPTIONS.items():
        # Some versions of pytest have a --strict, and it would be confusing in the others.
        if name != "strict" and _is_free(parser, f"--{name}"):
            short = {**settings, "help": f"short for --comm-ops-{name}"}
            group.addoption(f"--{name}", dest=f"comm_ops_{name}", **short)


def _is_free(parser: pytest.Parser, flag: str) -> bool:
    try:
        return bool(parser.parse_known_and_unknown_args([f"{flag}=0"])[1])
    except pytest.UsageError:
        return False


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "comm_ops(suite): made by comm_ops.pytest_plugin.operator_tests",
        "multidevice: starts several ranks",
        "soak: takes long; runs only when -m names it",
    ):
        config.addinivalue_line("markers", marker)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("comm_ops")
    if marker is None:
        return
    from comm_ops.pytest_plugin.nodes import Choices, nodes_of

    chosen = Choices(*(metafunc.config.getoption(f"comm_ops_{name}") for name in _OPTIONS))
    try:
        nodes = list(nodes_of(marker.args[0], metafunc.definition.path.parent, chosen))
    except UsageError as problem:
        raise pytest.Collector.CollectError(f"{metafunc.definition.name}: {problem}") from None
    metafunc.parametrize(NODE_FIXTURE, nodes)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    hold_back_soaks(config, items, only_marked="comm_ops")


def hold_back_soaks(
    config: pytest.Config, items: list[pytest.Item], only_marked: str = "soak"
) -> None:
    """Deselect soaks unless -m or a node id names them, so that `-m multidevice` stays quick."""
    if re.search(r"\bsoak\b", config.getoption("markexpr")):
        return
    named = {argument.rpartition("::")[2] for argument in config.args}
    held = {
        item
        for item in items
        if item.get_closest_marker("soak") and item.get_closest_marker(only_marked)
        if item.name not in named
    }
    if held:
        config.hook.pytest_deselected(items=list(held))
        items[:] = [item for item in items if item not in held]


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A pass with warnings or accepted findings must not look like a clean one."""
    texts = [
        text
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, [])
        for name, text in getattr(report, "user_properties", [])
        if name == REMARK
    ]
    if not texts:
        return
    from comm_ops.reports.wording import gist_of
    from comm_ops.results import WARNING

    first: dict[str, str] = {}
    remarks = Counter(
        first.setdefault(gist_of(text), text) if text.startswith(WARNING) else text
        for text in texts
    )
    terminalreporter.section("comm-ops findings")
    for text, count in remarks.items():
        terminalreporter.line(f"{text} ({count} test{'s' * (count > 1)})")


@pytest.fixture(scope="session")
def comm_ops_jobs(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Any:
    """Runs the selected nodes' cases, many to a job."""
    from comm_ops.pytest_plugin.jobs import Jobs

    folder: Path = tmp_path_factory.getbasetemp()
    # The workers of pytest-xdist share their parent folder, and with it each job's results.
    shared = folder.parent if hasattr(request.config, "workerinput") else folder
    return Jobs(_selected_nodes(request.session), shared / "comm-ops")


def _selected_nodes(session: pytest.Session) -> Iterator[Any]:
    for item in session.items:
        if item.get_closest_marker("comm_ops") and not item.get_closest_marker("skip"):
            yield item.callspec.params[NODE_FIXTURE]  # type: ignore[attr-defined]
