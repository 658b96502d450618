"""Runs the bare Ascend C kernels of tests/native/sim/kernels in this process, ranks as threads."""

import contextlib
import ctypes
import functools
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.thread_ranks import ThreadEngine, on_ranks

from comm_ops.build.dialect.rules import rewrite_dialect
from comm_ops.build.sim_library import KERNEL_FLAGS, KERNEL_INCLUDES, SIM_DIR, simulator_library
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.devices.simulator import Simulator, load_simulator

KERNELS = Path(__file__).parent.parent / "native" / "sim" / "kernels"
TASK_TYPES = ("aiv", "aic", "mix_aiv_1_0", "mix_aic_1_0", "mix_aic_1_1", "mix_aic_1_2")


@dataclass
class Outcome:
    outputs: list  # by rank
    errors: list  # by rank; 0 if the kernel ran to its end
    findings: list

    @property
    def output(self):
        """Of a launch on one device that went well."""
        assert (self.errors, self.texts) == ([0], [])
        return self.outputs[0]

    @property
    def texts(self):
        return [finding["text"] for finding in self.findings]

    @property
    def leading(self):
        """The findings that follow from no other."""
        return [finding for finding in self.findings if not finding["cause"]]

    def at_lines(self):
        """The rule and first line of each finding."""
        return {(f["rule"], f["places"][0]["line"]) for f in self.findings if f["places"]}


def kernel_target(sources, architecture=2201, flags=KERNEL_FLAGS):
    return Target(
        "libtest_kernels.so",
        sources,
        include_dirs=[SIM_DIR, KERNELS, *KERNEL_INCLUDES],
        flags=[*flags, f"-D__NPU_ARCH__={architecture}"],
        libraries=[simulator_library()],
    )


@functools.cache
def _library(file):
    load_simulator()
    # These two hold host code, whose use of the heap would be out of bounds for a kernel.
    flags = ("-O0", "-g1") if file in ("launcher", "events") else KERNEL_FLAGS
    source = Source(KERNELS / f"{file}.cpp", rewrites=[rewrite_dialect] * (file == "dialect"))
    return ctypes.CDLL(str(build(kernel_target([source], flags=flags))))


@contextlib.contextmanager
def simulating(seed=0, sanitize=True, timeout=0.0):
    """Gives a list that holds the findings afterwards."""
    simulator = Simulator()
    simulator.configure(seed=seed, sanitize=sanitize)
    load_simulator().comm_ops_sim_set_timeout(ctypes.c_double(timeout))
    simulator.take_findings()
    findings = []
    try:
        yield findings
    finally:
        findings += simulator.take_findings()
        simulator.configure(seed=0, sanitize=True)
        load_simulator().comm_ops_sim_set_timeout(ctypes.c_double(0))


def aligned_copy(array):
    """As device memory is, and with room around it, so that no other argument is adjacent."""
    memory = np.zeros(array.nbytes + 1024, np.uint8)
    start = 256 + -memory.ctypes.data % 256
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Subgroups:
    """Communicators of some of a job's ranks, given as lists of their numbers."""

    def __init__(self, groups, share_memory):
        self._share_memory = share_memory
        self._meeting_points = {
            tuple(members): ([None] * len(members), threading.Barrier(len(members)))
            for members in groups
        }

    @contextlib.contextmanager
    def names(self, rank):
        """Those of the groups that have this ThreadRank, in the order in which they were given."""
        acl, communicators = rank.device.acl, []
        for members, point in self._meeting_points.items():
            if rank.rank in members:
                engine = ThreadEngine(members.index(rank.rank), *point)
                communicators.append(
                    connect_by_engine(acl, engine, share_memory=self._share_memory)
                )
        try:
            yield [each.name for each in communicators]
        finally:
            for each in communicators:
                acl.call("HcclCommDestroy", each.handle)


def launch(
    kernel,
    x=None,
    y=None,
    out=None,
    *,
    variant=0,
    blocks=1,
    task="aiv",
    ranks=None,
    groups=(),
    launches=1,
    share_memory=True,
    out_has_values=False,
    auto_sync=True,
    is_a3=False,
    soc="ascend910b",
    **settings,
):
    """`kernel` is "file.function". With `ranks`, `x` has one row for each.

    A kernel gets the communicator of all ranks, or else those of `groups` that have its rank.
    `launches` is a count, or for each launch a variant and which of the rank's groups it gets.
    """
    file, name = kernel.split(".")
    function = getattr(_library(file), name)
    start = _library("launcher").launch_test_kernel
    spare = np.arange(1024, dtype=np.int32)
    steps = [(variant, (0, 1))] * launches if isinstance(launches, int) else launches
    subgroups = Subgroups(groups, share_memory)
    soc = "ascend910_93" if is_a3 else soc

    def run(mine, names, device=0):
        arrays = [aligned_copy(spare if each is None else each) for each in (mine, y, out, spare)]
        data = (ctypes.c_void_p * 4)(*(array.ctypes.data for array in arrays))
        sizes = (ctypes.c_size_t * 4)(*(array.nbytes for array in arrays))
        chip = (TASK_TYPES.index(task), blocks, soc.encode(), auto_sync)
        codes = []
        for number, chosen in steps:
            given = [names[index].encode() if index < len(names) else b"" for index in chosen]
            arguments = (ctypes.c_ssize_t(number), data, sizes, out_has_values, *chip)
            codes.append(start(function, *arguments, *[*given, b""][:2], device))
        return arrays[2], max(codes)

    def run_rank(rank):
        with subgroups.names(rank) as names:
            mine = None if x is None else x[rank.rank]
            return run(mine, names or [rank.communicator.name], rank.rank)

    with simulating(**settings) as findings:
        if ranks is None:
            results = [run(x, [])]
        else:
            results = on_ranks(ranks, run_rank, share_memory=share_memory)
    outputs, errors = zip(*results, strict=True)
    return Outcome(list(outputs), list(errors), findings)


def marked_line(file, marker):
    """The number of the line that ends with `// <marker>`."""
    lines = (KERNELS / f"{file}.cpp").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// <{marker}>"))
    return number
