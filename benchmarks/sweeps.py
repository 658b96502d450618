"""What the kernels' benchmarks share: `comm-ops bench` on 2 ranks, with contenders of their own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.baseline import ROOT
from comm_ops.bench import table
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.results import BenchResult, load_result, save_result
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sweep import MoreContenders, Sweep
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.declaration.shapes import Shape
from comm_ops.job.start import launch
from comm_ops.options import RunOptions

RANKS = 2


def run_in(python: str, task: str) -> list[BenchResult]:
    """Runs `task` under the MPI of the environment that `python` belongs to."""
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.sweeps", task, folder]
        if subprocess.run(command, cwd=ROOT, check=False).returncode:
            sys.exit(f"{task} failed under {python}")
        return [load_result(path) for path in sorted(Path(folder).iterdir())]


def sweep(
    name: str,
    dtype: str,
    shapes: Iterable[Shape],
    job: tuple[RunOptions, Group, Progress],
    more: MoreContenders | None = None,
) -> None:
    """On each rank of a task. A wrong result ends the job."""
    options, group, progress = job
    loaded = load_contender(find_operator(name), options, group, progress)
    timed = Sweep(loaded, options, BenchSettings(), group, progress)
    rows = [timed.measure(shape, dtype, more) for shape in shapes]
    if timed.complaints:
        raise AssertionError("\n".join(timed.complaints))
    if group.rank == 0:
        lines = [table.line(timed.result, row) for row in rows]
        print(*table.heading(timed.result, rows[0]), *lines, "", sep="\n", flush=True)
        save_result(timed.result, f"{options.extra['folder']}/{name}-{dtype}.json")


if __name__ == "__main__":
    task, folder = sys.argv[1:]
    sys.exit(
        launch(task, RunOptions(op="", device="cpu", extra={"folder": folder}), RANKS, "mpi").status
    )
