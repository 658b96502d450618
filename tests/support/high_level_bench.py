"""Runs the kernels of tests/native/sim/kernels/high_level, and the host functions beside them."""

import ctypes
import functools
from dataclasses import dataclass

import numpy as np
from support.sim_bench import KERNELS, Outcome, launch

from comm_ops.build.sim_library import HOST_INCLUDES, simulator_library
from comm_ops.build.toolchain import Target, build
from comm_ops.devices.simulator import load_simulator

SLOTS, SLOT_BYTES = 10, 8192
FLOATS = {"half": np.float16, "float": np.float32}
PLENTY = 65536


@dataclass
class Plan:
    most: int
    least: int
    tiling: np.ndarray
    spare: int

    @property
    def given(self):
        """For `run`."""
        return {"scratch": self.least + self.spare, "tiling": self.tiling}


@functools.cache
def _host_library():
    load_simulator()
    sources = [KERNELS / "high_level" / "sizes.cpp"]
    target = Target(
        "libtest_sizes.so",
        sources,
        include_dirs=HOST_INCLUDES,
        flags=["-O0"],
        libraries=[simulator_library()],
    )
    return ctypes.CDLL(str(build(target)))


def plan(name, shape, *numbers, spare=0):
    """The tiling is made for `spare` bytes more than the least scratch."""
    dims, given = np.array(shape, np.int64), np.zeros(8, np.uint32)
    given[: len(numbers)], given[7] = numbers, spare
    sizes, tiling = np.zeros(2, np.uint32), np.zeros(64, np.uint32)
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in (dims, given, sizes, tiling)]
    getattr(_host_library(), name)(pointers[0], len(shape), *pointers[1:])
    return Plan(int(sizes[0]), int(sizes[1]), tiling, spare)


@dataclass
class Result:
    outcome: Outcome

    def slot(self, index, dtype, *shape):
        """The start of a slot, after a call without findings."""
        return self.unchecked(index, dtype, *shape, memory=self.outcome.output)

    def unchecked(self, index, dtype, *shape, memory=None):
        memory = self.outcome.outputs[0] if memory is None else memory
        return memory[index].view(dtype)[: np.prod(shape)].reshape(shape)

    @property
    def rules(self):
        return {(each["severity"], each["rule"]) for each in self.outcome.findings}

    def assert_needs(self, needed):
        assert self.rules == {("error", "scratch-too-small")}
        assert f"needs {needed} bytes" in self.outcome.texts[0]


def run(kernel, slots, *numbers, scratch=PLENTY, free=0, tiling=None, **settings):
    """`slots` has the arrays with which some slots start. The others hold zeros."""
    memory = np.zeros((SLOTS, SLOT_BYTES), np.uint8)
    for index, array in slots.items():
        memory[index, : array.nbytes] = np.ascontiguousarray(array).view(np.uint8).ravel()
    given = np.zeros(16, np.uint32)
    given[: 2 + len(numbers)] = [scratch, free, *numbers]
    return Result(
        launch(f"high_level/{kernel}", given, tiling, memory, out_has_values=True, **settings)
    )


def normal(dtype, *shape, seed=1, scale=1.0):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(dtype)


def padded(matrix, fill=np.nan):
    """Rows of whole 32-byte blocks."""
    extra = -matrix.shape[-1] % (32 // matrix.itemsize)
    return np.pad(matrix, [(0, 0)] * (matrix.ndim - 1) + [(0, extra)], constant_values=fill)


def assert_close(actual, expected, roundings=4):
    tolerance = roundings * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def to_nz(matrices):
    """Padded with zeros to whole fractals, and in strips of 16 columns."""
    *stack, rows, columns = matrices.shape
    whole = np.pad(matrices, [(0, 0)] * len(stack) + [(0, -rows % 16), (0, -columns % 16)])
    return np.swapaxes(whole.reshape(*whole.shape[:-1], -1, 16), -2, -3)
