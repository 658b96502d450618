"""Builds an operator's op_cpu/ into a library that exports its two aclnn functions."""

import ctypes
import re

from comm_ops.build.cache import generated_folder
from comm_ops.build.cpu_checks import is_general
from comm_ops.build.cpu_entry import arguments_text, entry_text, gemm_flag_name
from comm_ops.build.cpu_header import header_name, header_text
from comm_ops.build.runtime import runtime_include_dir, runtime_library
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.build.toolchain import NATIVE_DIR, Source, Target, build
from comm_ops.declaration.operator import Operator
from comm_ops.errors import UsageError

CPU_DIR = NATIVE_DIR / "cpu"
_INCLUDED_FOLDER = re.compile(rb'^\s*#\s*include\s*["<](\w+)/', re.MULTILINE)
# Folders of CPU_DIR that are linked only into the kernels that include one of their headers.
_FAMILIES = ("matmul", "moe", "grouped")
_ASAN = "-fsanitize=address"
# The members of Call that asan/exact_parts.cpp stands in for.
_WRAPPED = (
    "_ZN8comm_ops4Call8exchangeEPKvm",
    "_ZN8comm_ops4Call15exchange_blocksEPKvmm",
    "_ZN8comm_ops4Call9next_turnERKNS0_7MessageEm",
    "_ZN8comm_ops4Call15exchange_piecesEPKNS_5PieceEj",
    "_ZN8comm_ops4Call11show_piecesEPKNS_5PieceEj",
    "_ZN8comm_ops4Call5stageEm",
)


def build_cpu_operator(operator: Operator, settings: BuildSettings) -> BuiltOperator:
    folder = operator.directory / "op_cpu"
    own = sorted(folder.rglob("*.cpp"))
    if not own:
        raise UsageError(f"{operator.name} has no CPU kernel: there is no .cpp file in {folder}")
    texts = (path.read_bytes() for path in (*own, *folder.rglob("*.h")))
    included = {name.decode() for text in texts for name in _INCLUDED_FOLDER.findall(text)}
    uses_gemm = "matmul" in included
    generated = generated_folder(
        {
            header_name(operator): header_text(operator),
            "arguments.h": arguments_text(operator),
            "entry.cpp": entry_text(operator, uses_gemm=uses_gemm),
        }
    )
    # The shared sources get no folder of the operator's, so all operators reuse their objects.
    own_dirs = [generated, *(operator.directory / each for each in operator.include_dirs)]
    shared = [*CPU_DIR.glob("*.cpp")]
    for family in included.intersection(_FAMILIES):
        shared += CPU_DIR.glob(f"{family}/*.cpp")
    shared += CPU_DIR.glob("general/*.cpp") if is_general(operator) else []
    flags, link_flags, vector_flags = ["-fvisibility=hidden"], ["-Wl,--no-undefined"], ["-O3"]
    if settings.asan:
        shared += CPU_DIR.glob("asan/*.cpp")
        flags += [_ASAN, "-fno-omit-frame-pointer", *([] if settings.debug else ["-O1", "-g1"])]
        link_flags += [_ASAN, *(f"-Wl,--wrap={symbol}" for symbol in _WRAPPED)]
        vector_flags = []
    target = Target(
        f"libcomm_ops_cpu_{operator.name}.so",
        sources=[
            *(Source(path, include_dirs=own_dirs) for path in (*own, generated / "entry.cpp")),
            *sorted(shared),
            *(Source(path, flags=vector_flags) for path in sorted(CPU_DIR.glob("simd/*.cpp"))),
        ],
        include_dirs=[CPU_DIR, runtime_include_dir()],
        flags=flags,
        libraries=[runtime_library()],
        link_flags=link_flags,
        debug=settings.debug,
        root=operator.directory,
    )
    return BuiltOperator(build(target, settings.jobs), generated / header_name(operator))


def needs_gemm(library: ctypes.CDLL, operator: Operator) -> bool:
    """Whether this build of the operator calls the GEMM. Finding out does not import torch."""
    return hasattr(library, gemm_flag_name(operator))
