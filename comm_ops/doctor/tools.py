"""Checks of the host's ordinary tools."""

import importlib.util
import re
import shutil

from comm_ops.build.cache_place import LIMIT_VARIABLE, cache_root, size_limit
from comm_ops.build.compiler import find_compiler
from comm_ops.doctor.finding import Finding
from comm_ops.doctor.programs import ask, ask_python
from comm_ops.errors import UsageError
from comm_ops.files import require_writable
from comm_ops.job.launchers import MPI_REMEDY, find_mpiexec

_COMPILER_REMEDY = "install g++ 10 or newer (apt install g++, dnf install gcc-c++), or set CXX"
_MODERN_CPP = """
#include <optional>
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 10
#error GCC is older than 10
#endif
"""
_MPI_LIBRARY = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
print(*MPI.Get_library_version().splitlines()[0].strip(chr(0)).split(',')[0].split())
"""


def check_compiler() -> list[Finding]:
    try:
        command = find_compiler().command
    except UsageError as error:
        # A wheel's own operators need none, and the collective shows whether that is so here.
        return [Finding("compiler", "absent", str(error).partition(". ")[0], _COMPILER_REMEDY)]
    name = ask([*command, "--version"]).first_line or command[0]
    trial = ask([*command, "-std=c++17", "-fsyntax-only", "-x", "c++", "-"], text=_MODERN_CPP)
    if not trial.ok:
        text = f"{name} cannot build our C++17: {trial.complaint}"
        return [Finding("compiler", "PROBLEM", text, _COMPILER_REMEDY)]
    return [Finding("compiler", "ok", name)]


def check_cache() -> list[Finding]:
    try:
        require_writable(cache_root() / "doctor", "the file")
    except UsageError as error:
        remedy = "set COMM_OPS_CACHE to a folder that you may write"
        return [Finding("build cache", "PROBLEM", str(error).partition(": ")[2], remedy)]
    try:
        size_limit()
    except UsageError as error:
        return [Finding("build cache", "PROBLEM", str(error), f"correct or unset {LIMIT_VARIABLE}")]
    return [Finding("build cache", "ok", str(cache_root()))]


def check_mpi() -> list[Finding]:
    mpiexec = find_mpiexec()
    if mpiexec is None or importlib.util.find_spec("mpi4py") is None:
        text = f"no {'mpi4py' if mpiexec else 'mpiexec'}; only mpirun and --launcher mpi need it"
        return [Finding("MPI", "absent", text, "pip install mpi4py" if mpiexec else MPI_REMEDY)]
    library = ask_python(_MPI_LIBRARY)
    if not library.ok:
        text = f"mpi4py loads no MPI library: {library.complaint}"
        return [Finding("MPI", "PROBLEM", text, f"{MPI_REMEDY}, or set MPI4PY_LIBMPI to yours")]
    launcher = ask([mpiexec, "--version"]).output
    if _is_open_mpi(launcher) != _is_open_mpi(library.last_line):
        text = f"{mpiexec} is of another MPI than mpi4py's, which is {library.last_line}"
        return [Finding("MPI", "PROBLEM", text, "put the mpiexec of that MPI first on PATH")]
    return [Finding("MPI", "ok", f"{library.last_line}, {mpiexec}")]


def check_gdb() -> list[Finding]:
    remedy = "apt install gdb, or dnf install gdb"
    gdb = shutil.which("gdb")
    if gdb is None:
        return [Finding("gdb", "absent", "not on PATH; only `comm-ops debug` needs it", remedy)]
    name = ask([gdb, "--version"]).first_line or gdb
    if ask([gdb, "-nx", "-batch", "-ex", "python print(6 * 7)"]).last_line != "42":
        text = f"{name} has no Python, which `comm-ops debug` needs"
        return [Finding("gdb", "absent", text, f"{remedy} (not gdb-minimal)")]
    return [Finding("gdb", "ok", name)]


def _is_open_mpi(version: str) -> bool:
    return re.search(r"Open ?(MPI|RTE)|PRRTE", version) is not None
