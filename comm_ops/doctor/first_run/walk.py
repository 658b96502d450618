"""Goes through the checklist until a step fails."""

import math
import os
import shlex
import shutil
import signal
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from comm_ops.control.placement import without_placement
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import PACKAGE, bundled_root
from comm_ops.doctor.first_run.attachment import write_attachment
from comm_ops.doctor.first_run.checklist import checklist
from comm_ops.doctor.first_run.step import COMM_OPS, Setting, Step
from comm_ops.doctor.first_run.versions import describe_host
from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_USAGE, EXIT_WRONG
from comm_ops.files import is_replaced, require_writable
from comm_ops.replay.bundle import load_bundle

DEFAULT_REPORT = "comm-ops-first-run.txt"
# Runs have their own watchdog. This limit is for builds, which are silent, and for the example.
_LEAST_SILENT_SECONDS = 1800.0
_SHOWN_LINES = 25
_AFTER_REPLAY = {
    EXIT_PASS: "the same cases pass in the simulator, so suspect the host, or a rule of the card "
    "that we have misread; please report it",
    EXIT_WRONG: "it fails in the simulator too, so the card is not to blame; please report it",
}


def first_run(report: Path, nproc: int | None, launcher: str | None, timeout: float) -> int:
    require_writable(report, "--report")
    # A closed terminal or a scheduler's time limit ends it as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="comm-ops-first-run-")).absolute()
    silent_seconds = max(_LEAST_SILENT_SECONDS, 2 * timeout) if timeout else math.inf
    steps = checklist(Setting(folder, _environment(), nproc, launcher, timeout, silent_seconds))
    host, variables = "not read", dict(os.environ)
    try:
        host = describe_host()
        for step in steps:
            step.state = "running"
            # A card can take the host down with it, so the file is never a step behind.
            if is_replaced(report):
                write_attachment(report, _outcome(steps), host, steps, variables)
            print(step, flush=True)
            step.take()
            print(step, flush=True)
            if step.failed:
                return _conclude(step)
        return EXIT_PASS
    finally:
        outcome = _outcome(steps)
        kept = next((step.folder for step in steps if step.failed and step.left_files), None)
        try:
            write_attachment(report, outcome, host, steps, variables)
        finally:
            if kept is None:
                shutil.rmtree(folder, ignore_errors=True)
        print(f"\n{outcome}")
        if kept:
            print(f"The step's own files are kept in {kept}; secrets are not hidden in those.")
        print(f"The file to attach to a report, with versions, commands and logs, is {report}.")


def _environment() -> dict[str, str]:
    """Commands run in their steps' folders, and must still import this comm-ops."""
    environment = without_placement(os.environ)
    paths = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    if bundled_root() == PACKAGE.parent:
        paths.insert(0, str(PACKAGE.parent))
    if paths:
        environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(map(os.path.abspath, paths)))
    return environment


def _conclude(step: Step) -> int:
    """Show why the step failed, and whether the simulator agrees. Returns the exit status."""
    if not step.commands:
        return EXIT_USAGE
    command = step.commands[-1]
    lines = [f"$ {shlex.join(command.words)}", *command.output.splitlines()[-_SHOWN_LINES:]]
    print("", textwrap.indent("\n".join(lines), "    "), sep="\n", flush=True)
    for path in step.bundles[:1]:
        _replay_in_simulator(step, path)
    return command.status if command.status in (EXIT_WRONG, EXIT_USAGE) else EXIT_CRASH


def _replay_in_simulator(step: Step, path: Path) -> None:
    """If what failed is Ascend C source that we have."""
    bundle = load_bundle(path)
    settings = bundle.settings
    if settings.impl in ("aclnn", "torch") and find_operator(settings.op).has_ascendc:
        print("\nReplaying the failure in the simulator.", flush=True)
        flags = step.launch_flags(bundle.world_size, "sim")
        status = step.attempt(*COMM_OPS, "replay", path, *flags).status
        step.advice = step.advice if status is None else _AFTER_REPLAY.get(status, step.advice)


def _outcome(steps: Sequence[Step]) -> str:
    for step in steps:
        named = f"step {step.number} of {len(steps)}, {step.title}"
        if step.failed:
            return f"The first run failed at {named}.\nWhat to do: {step.advice}."
        if step.state not in ("ok", "skipped"):
            return f"The first run did not get past {named}."
    skipped = sum(step.state == "skipped" for step in steps)
    if skipped:
        return f"No step failed, but {skipped} of {len(steps)} were skipped."
    return f"All {len(steps)} steps passed."
