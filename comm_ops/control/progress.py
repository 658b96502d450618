"""What a worker tells its supervisor."""

from collections.abc import Callable
from typing import Any, Protocol

from comm_ops.results import RankResult, RunPlan


class Progress(Protocol):
    def announce(self, plan: RunPlan) -> None:
        """Say what will run. Every rank does, once, before its first case."""

    def step(self, stage: str, case: str | None = None, call: int | None = None) -> None:
        """Say where this rank is. Each step restarts the clock of `--timeout`."""

    def watch(self, probe: Callable[[], dict[str, Any]]) -> None:
        """Add a source of facts, such as whom the runtime waits for. Another thread calls it."""

    def finished(self, case: str, result: RankResult) -> None: ...
