"""Editing all_gather_add's kernel and getting a verdict on 2 ranks, against an empty torchrun."""

import shutil
import statistics
import sys
import tempfile
import uuid
from pathlib import Path

from benchmarks.baseline import ROOT, empty_torchrun_seconds, print_ratio, wall_seconds

RUNS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as project:
        folder = Path(project, "experimental/mc2/all_gather_add")
        shutil.copytree(ROOT / "experimental/mc2/all_gather_add", folder)
        run = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--device", "sim"]
        run += ["--project", project]
        wall_seconds(run)  # builds the simulator and the host code, which an edit leaves alone

        def edit_and_run(*options: str) -> float:
            with (folder / "op_kernel/all_gather_add.cpp").open("a") as kernel:
                kernel.write(f"// {uuid.uuid4()}\n")
            return wall_seconds([*run, *options])

        empty = empty_torchrun_seconds(RUNS)
        print(f"empty torchrun job: {empty:.2f} s")
        for launcher in ("torchrun", "mpi"):
            seconds = statistics.median(edit_and_run("--launcher", launcher) for _ in range(RUNS))
            print_ratio(f"edit to verdict, {launcher} ({seconds:.2f} s)", seconds / empty, 2)


if __name__ == "__main__":
    main()
