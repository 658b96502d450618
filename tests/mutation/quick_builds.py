"""Makes this process compile kernels sooner: with precompiled headers, and on `cpu` at -O1."""

import dataclasses
import os
import platform
import shutil

from comm_ops.build import toolchain
from comm_ops.build.compiler import find_compiler
from comm_ops.build.cpu_operator import CPU_DIR
from comm_ops.build.sim_library import KERNEL_INCLUDES, simulator_name

_CPU_HEADERS = (
    *("algorithm", "cmath", "cstdint", "cstring", "functional", "memory", "optional"),
    *("stdexcept", "string", "vector"),
)
_VECTOR_HEADERS = ("cmath", "cstring", *["immintrin.h"] * (platform.machine() == "x86_64"))
_ASCENDC_HEADERS = ("comm_ops_kernel/data_types.h", "kernel_operator.h")


def switch_on():
    complete, simulator = toolchain._complete, simulator_name()

    def quicker(source, target):
        source = complete(source, target)
        if source.path.name == "comm_ops_unit.cpp":
            flags, headers = _ascendc_flags(source.flags, simulator), _ASCENDC_HEADERS
        elif target.name.startswith("libcomm_ops_cpu_"):
            is_vector = source.path.parent == CPU_DIR / "simd"
            flags, headers = ["-O1"], _VECTOR_HEADERS if is_vector else _CPU_HEADERS
        else:
            return source
        return dataclasses.replace(source, flags=[*source.flags, *flags], standard_headers=headers)

    toolchain._complete = quicker
    if shutil.which("ld.gold"):
        os.environ["CXX"] = " ".join([*find_compiler().command, "-fuse-ld=gold"])


def _ascendc_flags(flags, simulator):
    """A precompiled header gets no -D flag and no folder, and no key covers its own headers."""
    chip = [flag[2:] for flag in flags if flag.startswith("-D__NPU_ARCH__=")]
    macros = [f"--define-macro={macro}" for macro in (*chip, f"COMM_OPS_SIMULATOR={simulator}")]
    return [*macros, *(f"-I{folder}" for folder in KERNEL_INCLUDES)]
