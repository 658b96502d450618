"""What the kernels' benchmarks share: `comm-ops bench` on 2 ranks, with contenders of their own."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from benchmarks.baseline import ROOT, print_ratio
from comm_ops import records
from comm_ops.bench import table
from comm_ops.bench.pinning import pin_ranks
from comm_ops.bench.points import Point
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.results import BenchResult, Timing, load_result, save_result
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sweep import MoreContenders, Sweep
from comm_ops.bench.timing import Timer
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.declaration.shapes import Shape
from comm_ops.job.start import launch
from comm_ops.options import RunOptions

RANKS = 2
REPORT = "report.json"

Found = TypeVar("Found")


def run_in(python: str, task: str) -> list[BenchResult]:
    """The results of the sweeps that `task` makes."""
    with _folder_after(python, task, {}) as folder:
        return [load_result(path) for path in sorted(folder.iterdir())]


def reported(kind: type[Found], python: str, task: str, asked: Mapping[str, Any]) -> list[Found]:
    """What `task` gives to `report`. It finds `asked` in its options' `extra`."""
    with _folder_after(python, task, asked) as folder:
        return [records.from_json(kind, each) for each in json.loads((folder / REPORT).read_text())]


def report(found: Sequence[Any], options: RunOptions, group: Group) -> None:
    if group.rank == 0:
        text = json.dumps([records.to_json(each) for each in found])
        Path(options.extra["folder"], REPORT).write_text(text)


@contextlib.contextmanager
def _folder_after(python: str, task: str, asked: Mapping[str, Any]) -> Iterator[Path]:
    """Runs `task` under the MPI of the environment that `python` belongs to."""
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.sweeps", task, json.dumps({**asked, "folder": folder})]
        if subprocess.run(command, cwd=ROOT, check=False).returncode:
            sys.exit(f"{task} failed under {python}")
        yield Path(folder)


def pinned_timer(group: Group, progress: Progress, iterations: int | None) -> Timer:
    """Collective. Each rank has one thread, on a core of its own."""
    torch.set_num_threads(1)
    pin_ranks(group, 1)
    return Timer(group, BenchSettings(iters=iterations, warmup_iters=1), None, progress.step)


def print_times(timings: Mapping[str, Timing]) -> None:
    width = max(map(len, timings))
    for name, timing in timings.items():
        print(f"  {name:{width}} {timing.median:9.1f} us {_spread(timing.round_medians, '.0f')}")


def _spread(values: Sequence[float], form: str) -> str:
    """The quartiles."""
    low, high = np.percentile(values, [25, 75])
    return f"({low:{form}} to {high:{form}})"


def print_ratio_of(
    what: str, over: Timing, under: Timing, goal: float | None, *, at_least: bool = False
) -> None:
    """With its spread over the rounds, in which the two took turns."""
    by_round = np.divide(over.round_medians, under.round_medians).tolist()
    what, ratio = f"{what} {_spread(by_round, '.2f')}", over.median / under.median
    if goal is None:
        print(f"{what}: {ratio:.2f}x")
    else:
        print_ratio(what, ratio, goal, at_least=at_least)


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
    rows = [row for shape in shapes for row in timed.measure(Point(shape, dtype), more)]
    if timed.complaints:
        raise AssertionError("\n".join(timed.complaints))
    if group.rank == 0:
        lines = [table.line(timed.result, row) for row in rows]
        print(*table.heading(timed.result, rows[0]), *lines, "", sep="\n", flush=True)
        save_result(timed.result, f"{options.extra['folder']}/{name}-{dtype}.json")


if __name__ == "__main__":
    task, extra = sys.argv[1:]
    options = RunOptions(op="", device="cpu", extra=json.loads(extra))
    sys.exit(launch(task, options, RANKS, "mpi").status)
