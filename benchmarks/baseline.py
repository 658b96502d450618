"""The yardstick of the start-to-verdict goals: an empty torchrun job that only starts gloo."""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2"]


def wall_seconds(command: Sequence[str | Path], runs: int = 1) -> float:
    """The median time of a command that must succeed."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - start)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return statistics.median(times)


def empty_torchrun_seconds(runs: int = 3) -> float:
    return wall_seconds([*TORCHRUN, __file__], runs)


def print_ratio(what: str, ratio: float, goal: float, *, at_least: bool = False) -> None:
    met = ratio >= goal if at_least else ratio <= goal
    bound = "at least" if at_least else "at most"
    print(f"{what}: {ratio:.2f}x (goal: {bound} {goal:g}x; {'met' if met else 'MISSED'})")


if __name__ == "__main__":
    import torch.distributed as dist

    dist.init_process_group("gloo")
    dist.destroy_process_group()
