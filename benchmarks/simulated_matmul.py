"""The tiled matmul operators on 2 simulated ranks, against the same products in torch float32."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from benchmarks.baseline import print_ratio
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import find_operator
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.devices import AclnnOperator, Communicator, TensorArgument, open_device
from comm_ops.job.start import launch
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

SHAPE = (512, 1024, 1024)
RANKS = 2
RUNS = 7
GOAL = 5


def median_seconds(action: Callable[[], object], group: Group) -> float:
    """Each run lasts as long as its slowest rank."""
    times = []
    for _ in range(RUNS):
        group.barrier()
        start = time.perf_counter()
        action()
        times.append(max(group.all_gather(time.perf_counter() - start)))
    return statistics.median(times)


def compare(entry: AclnnOperator, dtype: str, communicator: Communicator, group: Group) -> None:
    device, operator = entry.device, entry.library.operator
    sizes = operator.sizes_of(SHAPE, RANKS)
    random = np.random.default_rng(0)  # the same on each rank, which makes the answer simple
    arrays, buffers = {}, {}
    arguments: dict[str, TensorArgument | None] = {"bias": None}
    for tensor in (each for each in operator.tensors if each.name != "bias"):
        name, shape = tensor.name, tensor.rule.shape(sizes)
        arrays[name] = random.uniform(-1, 1, shape).astype(numpy_dtype(dtype))
        buffers[name] = device.allocate(arrays[name].nbytes)
        buffers[name].upload(arrays[name])
        arguments[name] = TensorArgument(buffers[name].address, shape, dtype)
    sizing = entry.stage_one(arguments, communicator)
    workspace = device.allocate(sizing.workspace_size)
    sizing.discard()

    def simulate() -> None:
        entry.stage_one(arguments, communicator).launch(workspace.address)
        device.synchronize()

    gathers = operator.collective == "all_gather"
    x1, x2 = (torch.from_numpy(arrays[name].astype(np.float32)) for name in ("x1", "x2"))
    x1 = x1.repeat(RANKS if gathers else 1, 1)
    product = torch.empty(arrays["output"].shape)
    plain = median_seconds(partial(torch.mm, x1, x2, out=product), group)
    simulated = median_seconds(simulate, group)

    output = buffers["output"].download().view(numpy_dtype(dtype)).astype(np.float32)
    expected = product.numpy().ravel() * (1 if gathers else RANKS)
    np.testing.assert_allclose(output, expected, rtol=2**-7, atol=1e-3)
    if group.rank == 0:
        what = f"{operator.name} {dtype} ({simulated * 1e3:.0f} ms, torch {plain * 1e3:.0f} ms)"
        print_ratio(what, simulated / plain, GOAL)
    for buffer in (*buffers.values(), workspace):
        buffer.free()


def task(options: RunOptions, group: Group, progress: Progress) -> None:
    torch.set_num_threads(1)  # a simulated rank has one thread running, too
    device = open_device("sim", options, group.rank)
    communicator = device.communicator(group)
    for name in ("tiled_all_gather_matmul", "tiled_matmul_all_reduce"):
        operator = find_operator(name)
        entry = AclnnOperator(device, operator, find_provider(operator, "sim", soc=device.soc))
        for dtype in operator.dtypes:
            compare(entry, dtype, communicator, group)
    device.close()


if __name__ == "__main__":
    settings = RunOptions(op="", device="sim", sanitize=False)
    sys.exit(launch("benchmarks.simulated_matmul:task", settings, RANKS, "mpi").status)
