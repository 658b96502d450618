"""The matmul operators on 2 CPU ranks, against torch.mm alone, gloo, MPI and DeepSpeed.

    python -m benchmarks.matmul [PYTHON]

PYTHON is the interpreter of the environment to measure in. DeepSpeed takes part if it is installed
there with its shared-memory all-reduce already compiled.
"""

import functools
import importlib
import os
import sys
from functools import partial
from pathlib import Path

import torch

from benchmarks.baseline import print_ratio
from benchmarks.sweeps import run_in, sweep
from comm_ops.bench.contenders import round_collectives, steps_of
from comm_ops.bench.results import COMPUTE, BenchResult
from comm_ops.bench.timing import Run
from comm_ops.bench.workload import Workload
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration.shapes import format_shape
from comm_ops.options import RunOptions

SHAPES = ((8, 1024, 1024), (64, 512, 4096), (512, 1024, 1024))
NEAR_MM = ("matmul_all_reduce", "matmul_reduce_scatter")
NEAR_MM_GOAL = 1.15
OTHERS = (
    "matmul_reduce_scatter",
    "all_gather_matmul",
    "matmul_all_reduce_add_rms_norm",
    "matmul_allto_all",
    "allto_all_matmul",
)


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    job = (options, group, progress)
    sweep("matmul_all_reduce", "bfloat16", SHAPES, job, with_deepspeed)
    sweep("matmul_all_reduce", "float32", SHAPES, job)
    for name in OTHERS:
        sweep(name, "bfloat16", SHAPES, job)


def with_deepspeed(workload: Workload, group: Group) -> dict[str, Run]:
    if not connect_deepspeed(group.rank, group.size, group.all_gather(os.getpid())[0]):
        return {}
    all_reduce = torch.ops.deepspeed.inference_all_reduce_.default
    run = round_collectives(steps_of(workload), lambda steps: partial(all_reduce, steps.receive))
    return {"deepspeed": run}


@functools.cache
def connect_deepspeed(rank: int, size: int, job_number: int) -> bool:
    try:
        extension = importlib.import_module("deepspeed.ops.comm.deepspeed_shm_comm_op")
    except ImportError:
        return False
    # It names its files in /dev/shm after these variables, and never removes them.
    job = f"bench{job_number}"
    os.environ.update(LOCAL_SIZE=str(size), MASTER_ADDR=job)
    os.environ["MASTER_PORT"] = "0"
    extension.initialize(size, rank)
    torch.distributed.barrier()
    for path in Path("/dev/shm").glob(f"deepspeed_*_{job}_0_{rank}"):
        path.unlink()
    return True


def print_goals(result: BenchResult) -> None:
    at_least = partial(print_ratio, at_least=True)
    for row in result.rows:
        time = {name: timing.median for name, timing in row.timings.items()}
        what, fused = f"{result.op} {row.dtype} {format_shape(row.shape)}", row.fused.median
        at_least(f"{what}, speed-up over gloo", time["gloo"] / fused, 1)
        if row.dtype == "float32":
            at_least(f"{what}, speed-up over MPI", time["mpi"] / fused, 1)
        elif result.op in NEAR_MM:
            print_ratio(f"{what}, time over torch.mm", fused / time[COMPUTE], NEAR_MM_GOAL)
        if "deepspeed" in time:
            at_least(f"{what}, speed-up over DeepSpeed", time["deepspeed"] / fused, 1)


def main() -> None:
    results = run_in(sys.argv[1] if sys.argv[1:] else sys.executable, "benchmarks.matmul:task")
    for result in results:
        print_goals(result)
    if not any("deepspeed" in result.rows[0].timings for result in results):
        print("DeepSpeed's shared-memory all-reduce is not installed, so it was not compared")


if __name__ == "__main__":
    main()
