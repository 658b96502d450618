"""What the sanitizer costs on all_gather_add with 2 ranks, and how that grows with the size."""

import functools
import json
import resource
import statistics
import subprocess
import sys
import time

from benchmarks.baseline import ROOT, empty_torchrun_seconds, print_ratio, wall_seconds
from comm_ops.control.placement import read_placement
from comm_ops.control.world import World
from comm_ops.declaration.catalog import find_operator
from comm_ops.devices import AclnnOperator, TensorArgument
from comm_ops.devices.device import open_device
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

OPERATOR = "all_gather_add"
ROWS, COLUMNS = 240, 256
LAUNCHES = 100


def measure_in_rank(rows: int) -> None:
    """Rank 0 prints the median seconds of a launch, and the memory that sanitizing adds."""
    group = World(read_placement()).group
    operator = find_operator(OPERATOR)
    device = open_device("sim", RunOptions(op=OPERATOR, device="sim"), group.rank)
    entry = AclnnOperator(device, operator, find_provider(operator, "sim", soc=device.soc))
    communicator = device.communicator(group)
    tensors = {}
    for name in ("a", "b", "c", "gather_out"):
        shape = (rows if name == "a" else group.size * rows, COLUMNS)
        buffer = device.allocate(2 * shape[0] * COLUMNS)
        tensors[name] = TensorArgument(buffer.address, shape, "float16", (COLUMNS, 1))
    allocate_once = functools.cache(device.allocate)

    def launch_seconds(sanitize: bool) -> float:
        assert device.simulator is not None
        device.simulator.configure(sanitize=sanitize)
        staged = entry.stage_one(tensors, communicator)
        workspace = allocate_once(staged.workspace_size)
        start = time.perf_counter()
        staged.launch(workspace.address)
        device.synchronize()
        return time.perf_counter() - start

    peaks = []
    for sanitize in (False, True):
        for _ in range(5):
            launch_seconds(sanitize)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    pairs = [(launch_seconds(False), launch_seconds(True)) for _ in range(LAUNCHES)]
    plain, sanitized = (statistics.median(times) for times in zip(*pairs, strict=True))
    if group.rank == 0:
        print(json.dumps({"plain": plain, "sanitized": sanitized, "kib": peaks[1] - peaks[0]}))
    device.close()


def measure(rows: int) -> dict[str, float]:
    command = ["mpirun", "-n", "2", sys.executable, "-m", "benchmarks.sanitizer", str(rows)]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    result = json.loads(done.stdout)
    print(
        f"{rows}x{COLUMNS}: {result['plain'] * 1e3:.2f} ms plain, "
        f"{result['sanitized'] * 1e3:.2f} ms and {result['kib']} KiB more sanitized"
    )
    return result


def main() -> None:
    run = [sys.executable, "-m", "comm_ops", "run", OPERATOR, "--device", "sim"]
    wall_seconds([*run, "--launcher", "mpi"])  # builds everything
    sample, tenfold = measure(ROWS), measure(10 * ROWS)
    print_ratio("sanitized against plain", sample["sanitized"] / sample["plain"], 10)
    print_ratio("time at ten times the size", tenfold["sanitized"] / sample["sanitized"], 10)
    print_ratio("memory at ten times the size", tenfold["kib"] / max(sample["kib"], 1), 10)
    level_one = wall_seconds([*run, "--level", "l1", "--launcher", "torchrun"])
    what = f"all of L1, sanitized ({level_one:.1f} s), against an empty torchrun job"
    print_ratio(what, level_one / empty_torchrun_seconds(), 25)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure_in_rank(int(sys.argv[1]))
    else:
        main()
