"""The matmul operators on 2 CPU ranks, against the product alone, gloo, MPI and DeepSpeed.

    python -m benchmarks.matmul [PYTHON] [--ops NAME ...] [--shapes 8x1024x1024 ...]

PYTHON is the interpreter of the environment to measure in. DeepSpeed takes part if it is installed
there with its shared-memory all-reduce already compiled. The rivals multiply in the fastest of
torch's ways, since torch.mm is very slow on a processor with no 16-bit instructions.
"""

import argparse
import functools
import importlib
import os
import sys
from functools import partial
from pathlib import Path

import torch

from benchmarks.sweeps import add_sweep_options, print_ratio_of, report, reported, sweep
from benchmarks.torch_products import FASTEST, by_the_fastest_way
from comm_ops.bench.contenders import round_collectives, steps_of
from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY, BenchResult
from comm_ops.bench.timing import Run
from comm_ops.bench.workload import Workload
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration.shapes import format_shape, parse_shape
from comm_ops.operators.torch_product import WAY
from comm_ops.options import RunOptions, checked

SHAPES = ((8, 1024, 1024), (64, 512, 4096), (512, 1024, 1024))
NEAR_MM = ("matmul_all_reduce", "matmul_reduce_scatter")
NEAR_MM_GOAL = 1.15
OPERATORS = (
    "matmul_all_reduce",
    "matmul_reduce_scatter",
    "all_gather_matmul",
    "matmul_all_reduce_add_rms_norm",
    "matmul_allto_all",
    "allto_all_matmul",
)


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    job, found = (options, group, progress), []
    shapes = [tuple(shape) for shape in options.extra["shapes"]]
    WAY.set(by_the_fastest_way)
    for name in options.extra["ops"]:
        # No goal speaks of these.
        without = [ORDINARY, "mpi", *([] if name in NEAR_MM else [COMPUTE])]
        is_all_reduce = name == "matmul_all_reduce"
        more = with_deepspeed if is_all_reduce else None
        found.append(sweep(name, "bfloat16", shapes, job, more, without))
        if is_all_reduce:
            found.append(sweep(name, "float32", shapes, job))
    for kind, (way, _) in FASTEST.items() if group.rank == 0 else ():
        print(f"# torch's fastest way for {kind} is {way}", flush=True)
    report(found, options, group)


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
    for row in result.rows:
        print(f"{result.op} {row.dtype} {format_shape(row.shape)}")
        rivals = {"gloo": "gloo", "mpi": "MPI", "deepspeed": "DeepSpeed"}
        for name in (each for each in rivals if each in row.timings):
            what = f"  speed-up over {rivals[name]}"
            print_ratio_of(what, row.placed, [name], [FUSED], 1, at_least=True)
        if row.dtype != "float32" and result.op in NEAR_MM:
            print_ratio_of(
                "  time over the product alone", row.placed, [FUSED], [COMPUTE], NEAR_MM_GOAL
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("python", nargs="?", default=sys.executable, metavar="PYTHON")
    add("--ops", nargs="+", choices=OPERATORS, default=OPERATORS, metavar="NAME")
    add("--shapes", nargs="+", type=checked(parse_shape), default=SHAPES, metavar="MxKxN")
    add_sweep_options(parser, effort=4)
    asked = vars(parser.parse_args())
    results = reported(BenchResult, asked["python"], "benchmarks.matmul:task", asked)
    for result in results:
        print_goals(result)
    if not any("deepspeed" in result.rows[0].timings for result in results):
        print("DeepSpeed's shared-memory all-reduce is not installed, so it was not compared")


if __name__ == "__main__":
    main()
