"""Lends torch's OpenMP threads to the large passes of the CPU kernels."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

from comm_ops.abi.library import Acl
from comm_ops.control.placement import read_placement
from comm_ops.devices.libtorch import address_of
from comm_ops.errors import UsageError

# The first is at::get_num_threads, which also gives a new thread the count that the program set.
_FUNCTIONS = (
    "_ZN2at15get_num_threadsEv",
    "GOMP_parallel",
    "omp_get_thread_num",
    "omp_get_num_threads",
)
_FORKED_WITHOUT_EXEC = 0x40


class ThreadPool(ctypes.Structure):
    """CommOpsThreadPool."""

    _fields_ = (
        ("functions", ctypes.c_void_p * len(_FUNCTIONS)),
        ("host_cores", ctypes.c_uint32),
        ("host_ranks", ctypes.c_uint32),
    )


def use_torch_threads(runtime: Acl) -> None:
    """It does nothing unless torch has been imported, and has OpenMP."""
    if "torch" not in sys.modules or _may_have_inherited_openmp():
        return
    addresses = [address_of(name) for name in _FUNCTIONS]
    if all(addresses):
        pool = ThreadPool(tuple(addresses), host_cores(), host_ranks())
        runtime.commOpsUseThreadPool(ctypes.byref(pool))


def host_cores() -> int:
    """For all the job's ranks here. A launcher that binds its ranks has the cores of them all."""
    cores = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):
        cores |= os.sched_getaffinity(os.getppid())
    return min(len(cores), cpu_quota() or len(cores))


def host_ranks() -> int:
    """Where the launcher does not say, all of them may be here."""
    try:
        placement = read_placement()
    except UsageError:
        placement = None
    if placement and placement.engine != "none":
        return placement.local_size or placement.size
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    return 1


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The whole cores' worth of time that this process's cgroups allow it; at least 1."""
    quotas = []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        # In a container, only the top of these may be there.
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            numbers = " ".join(_text(folder / file) for file in files).split()
            if len(numbers) == 2 and all(map(str.isdigit, numbers)):
                quotas.append(max(1, int(numbers[0]) // int(numbers[1])))
    return min(quotas, default=None)


def _may_have_inherited_openmp() -> bool:
    """OpenMP hangs in the forked child of a process whose threads it has started."""
    fields = _text(Path("/proc/self/stat")).rpartition(")")[2].split()
    if fields and not int(fields[6]) & _FORKED_WITHOUT_EXEC:
        return False
    # A parent that runs another program has only adopted this process.
    try:
        parent = Path(f"/proc/{os.getppid()}")
        return not (parent / "exe").samefile("/proc/self/exe") or any(
            name in (parent / "maps").read_bytes() for name in (b"libtorch", b"libgomp")
        )
    except OSError:
        return True


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
