"""The one file that a user attaches to a report."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from comm_ops.doctor.first_run.secrets import Censor, shown_variables
from comm_ops.doctor.first_run.step import Step
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically

FORMAT = 1
_PASSED_CHARACTERS = 6_000
_FAILED_CHARACTERS = 100_000
_MOST_CANN_LOGS = 20


class Section(NamedTuple):
    title: str
    text: str
    most_characters: int = _FAILED_CHARACTERS


def write_attachment(
    path: Path, outcome: str, host: str, steps: Sequence[Step], environment: Mapping[str, str]
) -> None:
    variables = (f"{name}={value}" for name, value in shown_variables(environment).items())
    sections = [
        Section("Outcome", "\n".join([outcome, "", *map(str, steps)])),
        Section("Versions", host),
        Section("Variables", "\n".join(variables)),
        *(section for step in steps for section in _sections_of(step)),
    ]
    censor = Censor(environment)
    parts = [f"comm-ops first run, format {FORMAT}\n", *(_shown(each, censor) for each in sections)]
    try:
        write_atomically(path, "\n".join(parts))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _sections_of(step: Step) -> list[Section]:
    passed = step.state in ("ok", "skipped")
    sections = [
        Section(
            f"Step {step.number}: {command.ending}, after {command.seconds:.0f} s",
            f"$ {shlex.join(command.words)}\n{command.output}",
            _PASSED_CHARACTERS if passed else _FAILED_CHARACTERS,
        )
        for command in step.commands
    ]
    if not passed:
        logs = [path for path in step.cann_logs.rglob("*") if path.is_file()]
        # The errors are under debug/; run/ and security/ hold routine records.
        logs.sort(key=lambda path: ("debug" not in path.relative_to(step.cann_logs).parts, path))
        for path in [*step.bundles, *logs[:_MOST_CANN_LOGS]]:
            title = f"Step {step.number}: {path.relative_to(step.folder)}"
            sections.append(Section(title, path.read_text("utf-8", errors="replace")))
    return sections


def _shown(section: Section, censor: Censor) -> str:
    title, text, most = section
    # Hiding comes first: a secret that was cut in two would not be recognised.
    text = censor.hide(f"== {title}\n{text.rstrip()}\n")
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most} characters left out]\n{text[-most // 2 :]}"
