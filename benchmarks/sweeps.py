"""What the kernels' benchmarks share: `comm-ops bench` on 2 ranks, with contenders of their own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from benchmarks.baseline import ROOT, print_ratio
from comm_ops import records
from comm_ops.bench import table
from comm_ops.bench.pinning import pin_ranks
from comm_ops.bench.placements import chosen_placements, parse_placement
from comm_ops.bench.points import Point
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.results import (
    BenchResult,
    Placed,
    at_median_placements,
    of_contender,
    ratios,
    worst_placement,
)
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sweep import MoreContenders, Sweep
from comm_ops.bench.timing import Timer
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.declaration.shapes import Shape
from comm_ops.job.start import launch
from comm_ops.options import RunOptions, checked, non_negative

RANKS = 2
REPORT = "report.json"

Found = TypeVar("Found")


def add_sweep_options(parser: argparse.ArgumentParser, effort: float) -> None:
    parser.add_argument(
        "--effort",
        type=non_negative,
        default=effort,
        help=f"multiplies the time that `comm-ops bench` gives a contender (default: {effort:g})",
    )
    parser.add_argument(
        "--page-offsets",
        dest="placements",
        nargs="+",
        default=[],
        type=checked(parse_placement),
        metavar="INPUTS/OUTPUTS",
        help="as for `comm-ops bench`",
    )


def placements_of(options: RunOptions) -> tuple[str, ...]:
    return chosen_placements(options.extra["placements"], "cpu")


def reported(
    kind: type[Found],
    python: str,
    task: str,
    asked: Mapping[str, Any],
    variables: Mapping[str, str] | None = None,
) -> list[Found]:
    """What `task` gives to `report`. It finds `asked` in its options' `extra`.

    It runs under the MPI of the environment that `python` belongs to.
    """
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.sweeps", task, json.dumps({**asked, "folder": folder})]
        environment = {**os.environ, **(variables or {})}
        if subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode:
            sys.exit(f"{task} failed under {python}")
        written = json.loads(Path(folder, REPORT).read_text())
        return [records.from_json(kind, each) for each in written]


def report(found: Sequence[Any], options: RunOptions, group: Group) -> None:
    if group.rank == 0:
        text = json.dumps([records.to_json(each) for each in found])
        Path(options.extra["folder"], REPORT).write_text(text)


def pinned_timer(
    group: Group, progress: Progress, iterations: int | None, effort: float = 1
) -> Timer:
    """Collective. Each rank has one thread, on a core of its own."""
    torch.set_num_threads(1)
    pin_ranks(group, 1)
    return Timer(group, BenchSettings(iters=iterations), None, progress.step, effort)


def print_machine(machine: Mapping[str, str]) -> None:
    print(*(f"# {name}: {value}" for name, value in machine.items()), sep="\n")


def print_times(placed: Placed) -> None:
    """At the median placement, with the quartiles over its rounds, and at the worst."""
    timings = at_median_placements(placed)
    width = max(map(len, timings))
    for name, timing in timings.items():
        low, high = np.percentile(timing.round_medians, [25, 75])
        worst = worst_placement(of_contender(placed, name))
        print(
            f"  {name:{width}} {timing.median:9.1f} us ({low:.0f} to {high:.0f}); "
            f"worst {placed[worst][name].median:.1f} us at {worst}"
        )


def print_ratio_of(
    what: str,
    placed: Placed,
    over: Iterable[str],
    under: Iterable[str],
    goal: float | None,
    *,
    at_least: bool = False,
) -> None:
    """Of several contenders on one side, the fastest at each placement counts."""
    print_worst_ratio(what, ratios(placed, over, under), goal, at_least=at_least)


def print_worst_ratio(
    what: str, by_placement: Mapping[str, float], goal: float | None, *, at_least: bool = False
) -> None:
    """The goal is judged at the worst placement."""
    worst = (min if at_least else max)(by_placement, key=by_placement.__getitem__)
    what = f"{what}: median {np.median(list(by_placement.values())):.2f}x; worst, at {worst}"
    if goal is None:
        print(f"{what}: {by_placement[worst]:.2f}x")
    else:
        print_ratio(what, by_placement[worst], goal, at_least=at_least)


def sweep(
    name: str,
    dtype: str,
    shapes: Iterable[Shape],
    job: tuple[RunOptions, Group, Progress],
    more: MoreContenders | None = None,
    without: Container[str] = (),
    warm_up: int | None = None,
) -> BenchResult:
    """On each rank of a task. A wrong result ends the job."""
    options, group, progress = job
    loaded = load_contender(find_operator(name), options, group, progress)
    settings = BenchSettings(placements=placements_of(options), warmup_iters=warm_up)
    timed = Sweep(loaded, options, settings, group, progress, options.extra["effort"])
    for shape in shapes:
        timed.measure(Point(shape, dtype), more, without)
    if timed.complaints:
        raise AssertionError("\n".join(timed.complaints))
    if group.rank == 0:
        rows = range(len(timed.result.rows))
        lines = [line for index in rows for line in table.lines_of(timed.result, index)]
        print(*lines, "", sep="\n", flush=True)
    return timed.result


if __name__ == "__main__":
    task, extra = sys.argv[1:]
    options = RunOptions(op="", device="cpu", extra=json.loads(extra))
    sys.exit(launch(task, options, RANKS, "mpi").status)
