"""The prebuilt part of the simulator, and where its headers are."""

import functools
from pathlib import Path

from comm_ops.build.runtime import runtime_library
from comm_ops.build.toolchain import NATIVE_DIR, Source, Target, build

SIM_DIR = NATIVE_DIR / "sim"
HOST_INCLUDES = (SIM_DIR / "host_include", SIM_DIR / "tiling_include", NATIVE_DIR / "include")
KERNEL_INCLUDES = (
    SIM_DIR / "kernel_include",
    SIM_DIR / "tiling_include",
    SIM_DIR / "matmul" / "include",
)

# The debugger reads the cores' state in every build, so it needs -g.
_CORE_FLAGS = ("-O3", "-g", "-fno-math-errno", "-ffp-contract=off")
# Host code runs once a call, so compiling it quickly matters more than running it quickly.
_FLAGS_BY_FOLDER = {"host": ("-O0",), "matmul": ("-O3", "-ffp-contract=fast")}


@functools.cache
def simulator_library(jobs: int | None = None) -> Path:
    """libcomm_ops_sim.so, which every simulated operator in a process shares."""
    sources = [
        Source(path, flags=_FLAGS_BY_FOLDER.get(path.relative_to(SIM_DIR).parts[0], _CORE_FLAGS))
        for path in sorted(SIM_DIR.rglob("*.cpp"))
    ]
    target = Target(
        "libcomm_ops_sim.so",
        sources,
        include_dirs=list(dict.fromkeys([SIM_DIR, *KERNEL_INCLUDES, *HOST_INCLUDES])),
        libraries=[runtime_library()],
        link_flags=["-ldl", "-Wl,--no-undefined"],
    )
    return build(target, jobs)
