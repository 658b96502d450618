"""The prebuilt part of the simulator, and where its headers are."""

import functools
from pathlib import Path

from comm_ops.build.cache import digest, file_sha256, generated_folder
from comm_ops.build.runtime import runtime_library
from comm_ops.build.toolchain import NATIVE_DIR, Source, Target, build

SIM_DIR = NATIVE_DIR / "sim"
HOST_INCLUDES = (
    SIM_DIR / "host_include",
    SIM_DIR / "tiling_include",
    NATIVE_DIR / "include",
    # CANN's builds search these too, so one header has several names.
    *(SIM_DIR / "host_include" / name for name in ("op_common", "op_common/op_host", "exe_graph")),
)
KERNEL_INCLUDES = (
    SIM_DIR / "kernel_include",
    SIM_DIR / "tiling_include",
    SIM_DIR / "matmul" / "include",
)
DIRECT_INCLUDE = SIM_DIR / "direct" / "include"
# -fsanitize=thread makes GCC call the simulator before each load and store. TSan itself is never
# linked. The simulator walks the frames that -O0 keeps, and finds their lines in the -g1 tables.
# Ascend C has no exceptions, and without them the instrumented code compiles a quarter faster.
# GCC would not report the store of `*p = f()` if it could elide the copy.
KERNEL_FLAGS = ("-O0", "-g1", "-fsanitize=thread", "-fno-exceptions", "-fno-elide-constructors")
# Host sources rely on getting these from CANN's headers.
HOST_STANDARD_HEADERS = (
    *("algorithm", "array", "atomic", "cfloat", "climits", "cmath", "cstdarg", "cstdint", "cstdio"),
    *("cstdlib", "cstring", "functional", "iostream", "limits", "list", "map", "memory", "mutex"),
    *("numeric", "optional", "queue", "set", "sstream", "stdexcept", "string", "tuple"),
    *("type_traits", "unordered_map", "unordered_set", "utility", "vector"),
)

# Without -fno-gnu-unique, two versions of the simulator in one process would share variables.
_COMMON_FLAGS = ("-fno-math-errno", "-ffp-contract=off", "-fno-gnu-unique")
# The files share heavy headers, so a few joined units compile three times faster. Each file goes
# to the first unit with a pattern that matches it.
_UNITS = (
    # The debugger reads the cores' state in every build, so it needs -g.
    (("-O1", "-g"), ("core/launch.cpp", "core/core.cpp")),
    (("-O3",), ("core/element*.cpp", "core/cast.cpp", "core/vector_walk.cpp")),
    (("-O2",), ("sanitizer/*.cpp", "core/instruction.cpp")),
    (("-O1",), ("core/hccl_*.cpp", "core/batch_write.cpp", "core/window*.cpp", "core/rounds.cpp")),
    (
        ("-O1",),
        (
            "core/copy*.cpp",
            "core/layout*.cpp",
            "core/reduce*.cpp",
            "core/select*.cpp",
            "core/sort*.cpp",
        ),
    ),
    (("-O1",), ("core/*.cpp",)),
    (("-O2",), ("cube/load*.cpp", "cube/l1*.cpp")),
    (("-O2", "-ffp-contract=fast"), ("matmul/*.cpp",)),
    (("-O2",), ("cube/product*.cpp", "cube/result*.cpp", "cube/unit_flags.cpp")),
    (("-O1",), ("high_level/*.cpp",)),
    (("-O1",), ("shmem/*.cpp",)),
    # Host code runs once a call, so compiling it quickly matters more than running it quickly.
    (("-O0",), ("host/*.cpp",)),
    (("-O0",), ("caller/*.cpp",)),
    (("-O1",), ("direct/*.cpp",)),
)


@functools.cache
def simulator_library(jobs: int | None = None) -> Path:
    """The library that every operator built from these headers shares."""
    target = Target(
        simulator_name(),
        _joined_units(),
        include_dirs=list(dict.fromkeys([SIM_DIR, *KERNEL_INCLUDES, *HOST_INCLUDES])),
        flags=_COMMON_FLAGS,
        libraries=[runtime_library()],
        link_flags=["-ldl", "-Wl,--no-undefined"],
    )
    return build(target, jobs)


def simulator_name() -> str:
    """It changes with the headers that operators compile into themselves.

    A package carries the simulator that it was built with. If that has another name than ours, the
    package loads its own copy, so it keeps working after an upgrade.
    """
    folders = dict.fromkeys([*KERNEL_INCLUDES, *HOST_INCLUDES, DIRECT_INCLUDE])
    headers = [file_sha256(path) for top in folders for path in sorted(top.rglob("*.h"))]
    return f"libcomm_ops_sim-{digest(headers)[:12]}.so"


def _joined_units() -> list[Source]:
    units = []
    taken: set[Path] = set()
    for flags, patterns in _UNITS:
        files = {path for pattern in patterns for path in SIM_DIR.glob(pattern)} - taken
        if not files:
            continue
        taken |= files
        text = "".join(f'#include "{path.relative_to(SIM_DIR)}"\n' for path in sorted(files))
        units.append(Source(generated_folder({"simulator.cpp": text}) / "simulator.cpp", flags))
    return units
