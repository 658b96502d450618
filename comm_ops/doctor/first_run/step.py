"""One step of the checklist: what it is, and the commands that it has run."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from comm_ops.doctor.first_run.command import Command
from comm_ops.errors import UsageError

COMM_OPS = (sys.executable, "-m", "comm_ops")
LOG_VARIABLE = "ASCEND_PROCESS_LOG_PATH"
State = Literal["not run", "running", "ok", "skipped", "FAILED", "interrupted"]


class StepFailed(Exception):
    pass


class StepSkipped(Exception):
    pass


@dataclass(frozen=True)
class Setting:
    """What all steps share."""

    folder: Path
    environment: Mapping[str, str]
    nproc: int | None
    launcher: str | None
    timeout: float
    silent_seconds: float


@dataclass
class Step:
    number: int
    title: str
    action: Callable[["Step"], None]
    advice: str
    """What to do if it fails."""
    setting: Setting
    state: State = "not run"
    detail: str = ""
    commands: list[Command] = field(default_factory=list)

    def __str__(self) -> str:
        detail = f": {self.detail}" if self.detail else ""
        return f"{self.state:<12}{self.number:>2}. {self.title}{detail}"

    @property
    def failed(self) -> bool:
        return self.state == "FAILED"

    @property
    def folder(self) -> Path:
        return self.setting.folder / f"step-{self.number}"

    @property
    def cann_logs(self) -> Path:
        return self.folder / "cann-logs"

    @property
    def bundles(self) -> list[Path]:
        return sorted((self.folder / "replay").glob("*.json"))

    @property
    def left_files(self) -> bool:
        return any(path.is_file() for path in self.folder.rglob("*"))

    def take(self) -> None:
        self.cann_logs.mkdir(parents=True)
        self.state = "interrupted"
        try:
            self.action(self)
        except StepSkipped as reason:
            self.state, self.detail = "skipped", str(reason)
        except (StepFailed, UsageError) as reason:
            self.state, self.detail = "FAILED", str(reason)
        else:
            self.state = "ok"

    def attempt(self, *words: str | Path) -> Command:
        command = Command(list(map(str, words)), self.folder / f"{len(self.commands)}.log")
        self.commands.append(command)
        # CANN's usual log folder would also hold other programs' logs.
        variables = {**self.setting.environment, LOG_VARIABLE: str(self.cann_logs)}
        command.run(self.folder, variables, self.setting.silent_seconds)
        return command

    def execute(self, *words: str | Path) -> Command:
        command = self.attempt(*words)
        if command.status != 0:
            raise StepFailed(f"the command {command.ending}")
        return command

    def launch_flags(self, ranks: int, device: str = "npu") -> list[str]:
        launcher = [f"--launcher={self.setting.launcher}"] if self.setting.launcher else []
        return [
            f"--device={device}",
            f"--nproc={ranks}",
            f"--timeout={self.setting.timeout:g}",
            *launcher,
        ]

    def verify(self, *words: str | Path, ranks: int) -> None:
        """Execute a `comm-ops run`. One that skips every case has checked nothing."""
        self.execute(*words, *self.launch_flags(ranks), "--report=run.json", "--bundle-dir=replay")
        cases = json.loads((self.folder / "run.json").read_bytes())["cases"]
        skipped = [case for case in cases if case["verdict"] == "skip"]
        if skipped and len(skipped) == len(cases):
            raise StepSkipped(skipped[0]["reason"])
        self.detail = f"{len(cases) - len(skipped)} passed"
        self.detail += f", {len(skipped)} skipped" if skipped else ""
