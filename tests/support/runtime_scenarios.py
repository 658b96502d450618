"""Builds and runs the runtime's C++ scenarios (tests/native/runtime)."""

import functools
import os
import subprocess
from pathlib import Path

from comm_ops.build.runtime import runtime_include_dir, runtime_library, runtime_target
from comm_ops.build.toolchain import Target, build

SOURCES = Path(__file__).parent.parent / "native" / "runtime"


@functools.cache
def scenario_program(sanitizer=None):
    """With a sanitizer, the runtime is compiled into the program so that it is watched too."""
    sources = sorted(SOURCES.glob("*.cpp"))
    common = {"include_dirs": [runtime_include_dir()], "root": SOURCES}
    if sanitizer is None:
        libraries = [runtime_library()]
        return build(Target("scenarios", sources, flags=["-O1"], libraries=libraries, **common))
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-O1", "-g1"]
    sources += runtime_target().sources
    return build(Target("scenarios", sources, flags=flags, link_flags=flags, **common))


def scenario_command(name, mode="processes", ranks=3, repeats=1, sanitizer=None):
    return [str(scenario_program(sanitizer)), name, mode, str(ranks), str(repeats)]


def run_scenario(
    name, mode="processes", ranks=3, repeats=1, sanitizer=None, cores=None, **variables
):
    """Returns what the ranks printed. `variables` are added to the environment."""
    command = scenario_command(name, mode, ranks, repeats, sanitizer)
    if sanitizer:
        # Older sanitizers cannot cope with the address randomisation of newer kernels.
        command = ["setarch", os.uname().machine, "-R", *command]
    if cores:
        chosen = sorted(os.sched_getaffinity(0))[:cores]
        command = ["taskset", "-c", ",".join(map(str, chosen)), *command]
    done = subprocess.run(
        command,
        env={
            **os.environ,
            "TSAN_OPTIONS": "halt_on_error=1",
            "HCCL_EXEC_TIMEOUT": "20",
            **variables,
        },
        capture_output=True,
        text=True,
        timeout=200 + repeats / 1000,
        start_new_session=True,
    )
    assert done.returncode == 0 and "passed" in done.stdout, done.stderr
    return done.stdout
