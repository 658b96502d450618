"""Time and memory of the basic check on many ranks of one host, under MPI."""

import contextlib
import subprocess
import sys
import time

import psutil

from benchmarks.baseline import ROOT, print_ratio, wall_seconds

CHECK = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--device", "cpu"]
FEW, MANY = 8, 64
MIB = 2**20


def measure(ranks: int) -> float:
    """Prints one line, and returns the greatest private memory of a worker in MiB."""
    start = time.perf_counter()
    command = [*CHECK, "--launcher", "mpi", "--nproc", str(ranks)]
    job = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks = {"comm-ops:w": 0, "comm-ops:s": 0}
    while job.poll() is None:
        time.sleep(0.25)
        with contextlib.suppress(psutil.Error):
            for process in job.children(recursive=True):
                if (role := process.name().rstrip("0123456789")) in peaks:
                    memory = process.memory_info()
                    peaks[role] = max(peaks[role], memory.rss - memory.shared)
    if job.returncode:
        sys.exit(f"{' '.join(command)} failed")
    worker, supervisor = (peak / MIB for peak in peaks.values())
    seconds = time.perf_counter() - start
    print(
        f"{ranks} ranks: {seconds:.1f} s; MiB a worker {worker:.0f}, a supervisor {supervisor:.0f}"
    )
    return worker


def main() -> None:
    wall_seconds([*CHECK, "--launcher", "mpi"])
    few, many = measure(FEW), measure(MANY)
    # The outputs themselves grow with the rank count, so growth up to linear is as it should be.
    print_ratio(f"a worker's memory on {MANY} ranks against {FEW}", many / few, MANY / FEW)


if __name__ == "__main__":
    main()
