"""Editing a kernel and getting a verdict on 2 ranks, against an empty torchrun job.

With no arguments it times a copy of all_gather_add. For an operator of your own:

    python -m benchmarks.edit_to_verdict --project DIR --op NAME [--goal 3] [options of `run`]

It appends a comment to the kernel's file, and puts the file back at the end.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path

from benchmarks.baseline import ROOT, empty_torchrun_seconds, print_ratio, wall_seconds
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError

RUNS = 3
OURS = "all_gather_add"


def measure(
    project: Path, op: str, edited: Path | None, goal: float, options: Sequence[str]
) -> None:
    kernel = edited or find_operator(op, project).source_dir / "op_kernel" / f"{op}.cpp"
    if not kernel.is_file():
        raise UsageError(f"there is no {kernel}: name the kernel's file with --edit")
    run = [sys.executable, "-m", "comm_ops", "run", op, "--device", "sim"]
    run += ["--project", str(project.resolve()), *options]
    wall_seconds(run)  # builds the simulator and the host code, which an edit leaves alone
    original = kernel.read_bytes()

    def edit_and_run(launcher: str) -> float:
        kernel.write_bytes(original + f"\n// {uuid.uuid4()}\n".encode())
        return wall_seconds([*run, "--launcher", launcher])

    empty = empty_torchrun_seconds(RUNS)
    print(f"empty torchrun job: {empty:.2f} s")
    try:
        for launcher in ("torchrun", "mpi"):
            seconds = statistics.median(edit_and_run(launcher) for _ in range(RUNS))
            print_ratio(f"edit to verdict, {launcher} ({seconds:.2f} s)", seconds / empty, goal)
    finally:
        kernel.write_bytes(original)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--project", type=Path)
    parser.add_argument("--op", default=OURS)
    parser.add_argument("--edit", type=Path, help="default: op_kernel/<op>.cpp of its sources")
    parser.add_argument("--goal", type=float, default=2, help="times the empty job; default 2")
    arguments, options = parser.parse_known_args()
    if arguments.project is None and arguments.op != OURS:
        parser.error("--op needs --project")
    with tempfile.TemporaryDirectory() as copy:
        if arguments.project is None:
            folder = f"experimental/mc2/{OURS}"
            shutil.copytree(ROOT / folder, Path(copy, folder))
        try:
            project = arguments.project or Path(copy)
            measure(project, arguments.op, arguments.edit, arguments.goal, options)
        except UsageError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
