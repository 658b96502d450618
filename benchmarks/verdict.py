"""What a verdict costs: the time of all of L1, and a rank's memory for a large case."""

import json
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.baseline import TORCHRUN, empty_torchrun_seconds, print_ratio, wall_seconds
from comm_ops.cases.custom import make_case
from comm_ops.cases.levels import accuracy_cases
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.harness.capacity import format_bytes, tensor_bytes
from comm_ops.harness.rank import run_cases
from comm_ops.job.start import launch
from comm_ops.options import RunOptions

RANKS = 2
TIME_GOAL = 5
MEMORY_GOAL = 3


def measure_peak(options: RunOptions, group: Group, progress: Progress) -> None:
    """The ranks' task."""
    assert options.shape and options.dtype
    case = make_case(find_operator(options.op), options.shape, options.dtype)
    run_cases([case], options, group, progress)
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    peaks = group.all_gather(int(found[1]) * 1024)
    if group.rank == 0:
        Path(options.extra["peak"]).write_text(json.dumps(max(peaks)))


def peak_bytes(op: str, shape: Shape, dtype: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "peak.json"
        options = RunOptions(
            op=op, device="cpu", shape=shape, dtype=dtype, extra={"peak": str(path)}
        )
        outcome = launch("benchmarks.verdict:measure_peak", options, RANKS, "mpi")
        if outcome.status:
            sys.exit(f"{op} at {shape} did not pass: {outcome.result.message}")
        return json.loads(path.read_text())


def report_memory(op: str, dtype: str, idle_shape: Shape, shapes: dict[str, Shape]) -> None:
    operator = find_operator(op)
    idle = peak_bytes(op, idle_shape, dtype)
    for label, shape in shapes.items():
        tensors = tensor_bytes(operator, make_case(operator, shape, dtype), RANKS)
        ratio = (peak_bytes(op, shape, dtype) - idle) / tensors
        what = f"{op} {format_shape(shape)} {dtype}, {format_bytes(tensors)} ({label})"
        print_ratio(f"{what}, peak memory above idle over the tensors", ratio, MEMORY_GOAL)


def report_time() -> None:
    run = ["launch/run.py", "all_gather_add", "--device", "cpu", "--level", "l1"]
    seconds, empty = wall_seconds([*TORCHRUN, *run]), empty_torchrun_seconds()
    what = f"all of L1 on 2 cpu ranks ({seconds:.1f} s) over an empty torchrun job ({empty:.1f} s)"
    print_ratio(what, seconds / empty, TIME_GOAL)


def main() -> None:
    operator = find_operator("all_gather_add")
    largest = max(tensor_bytes(operator, case, RANKS) for case in accuracy_cases(operator, RANKS))
    # A row of 4096 float16 values is in `a` once, and R times in each of the other three.
    tenfold_rows = -(-10 * largest // (2 * 4096 * (1 + 3 * RANKS)))
    shapes: dict[str, Shape] = {
        "just over 64 MiB": (1200, 4096),
        "ten times the largest built-in case": (tenfold_rows, 4096),
    }
    report_memory("all_gather_add", "float16", (1, 1), shapes)
    report_memory("matmul_all_reduce", "bfloat16", (1, 1, 1), {"a decoding step": (8, 4096, 8192)})
    report_time()


if __name__ == "__main__":
    main()
