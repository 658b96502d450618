"""A float16 product on low-level Cube instructions, against the same product in torch float32."""

import ctypes
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.baseline import print_ratio
from comm_ops.build.direct import DirectBuild, build_direct
from comm_ops.devices import open_device
from comm_ops.devices.simulator import Simulator
from comm_ops.options import RunOptions

KERNEL = Path(__file__).with_name("cube_product.asc")
SIZE = 1024
RUNS = 7
GOALS = {"off": 10, "on": 30}


def median_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    torch.set_num_threads(1)  # the simulator has one thread running, too
    device = open_device("sim", RunOptions(op="", device="sim"), 0)
    simulator = Simulator()
    kernel = ctypes.CDLL(str(build_direct(DirectBuild("libcube_product.so", [KERNEL]))))
    factors = np.random.default_rng(0).uniform(-1, 1, (2, SIZE, SIZE)).astype(np.float16)
    a, b, c = (device.allocate(factors[0].nbytes) for _ in range(3))
    a.upload(factors[0])
    b.upload(factors[1])
    addresses = [ctypes.c_void_p(buffer.address) for buffer in (a, b, c)]

    def simulate() -> None:
        code = kernel.run_cube_product(*addresses, SIZE, ctypes.c_void_p(device.stream))
        device.check("run_cube_product", code)

    product = torch.empty(SIZE, SIZE)
    in_torch = partial(torch.mm, *torch.from_numpy(factors.astype(np.float32)), out=product)
    for sanitizer, goal in GOALS.items():
        simulator.configure(sanitize=sanitizer == "on")
        c.upload(np.zeros_like(factors[0]))
        plain, simulated = median_seconds(in_torch), median_seconds(simulate)
        output = c.download().view(np.float16).astype(np.float32)
        np.testing.assert_allclose(output, product.numpy().ravel(), rtol=2**-10, atol=1e-3)
        np.testing.assert_equal(simulator.take_findings(), [])
        times = f"{simulated * 1e3:.0f} ms, torch {plain * 1e3:.0f} ms"
        print_ratio(f"{SIZE}^3 float16, sanitizer {sanitizer} ({times})", simulated / plain, goal)
    device.close()


if __name__ == "__main__":
    main()
