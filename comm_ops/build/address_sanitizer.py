"""`--asan`: what a process needs to run CPU kernels that are built with AddressSanitizer."""

import contextlib
import ctypes
import functools
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from subprocess import DEVNULL

from comm_ops.build.compiler import find_compiler
from comm_ops.errors import UsageError

_PRELOAD = "LD_PRELOAD"
# Its hook for exceptions needs the C++ library to be there when it starts.
_LIBRARIES = ("libasan.so", "libstdc++.so")
_OPTIONS = (
    "detect_leaks=0",  # Python never frees all its memory
    "abort_on_error=1",  # so that the job names the rank and the case
    "alloc_dealloc_mismatch=0",  # a delete[] that ctypes calls arrives as a plain delete
    "allocator_may_return_null=1",
    "print_legend=0",
    "quarantine_size_mb=32",
    "malloc_context_size=6",
)


def command_prefix() -> list[str]:
    """The words before a command that load the sanitizer, which must come first in a process."""
    preloaded = [*map(_library, _LIBRARIES), os.environ.get(_PRELOAD, "")]
    options = [*_OPTIONS, os.environ.get("ASAN_OPTIONS", "")]
    # MPI's UCX probes a peer with a read that overwrites its own arguments, which trips it.
    transports = [os.environ.get("UCX_TLS", "^cma")]
    variables = {_PRELOAD: preloaded, "ASAN_OPTIONS": options, "UCX_TLS": transports}
    settings = (f"{name}={':'.join(filter(None, all_))}" for name, all_ in variables.items())
    return [*_fixed_addresses(), "env", *settings]


def _fixed_addresses() -> list[str]:
    """Older sanitizers cannot cope with the address randomisation of newer kernels."""
    words = ["setarch", platform.machine(), "--addr-no-randomize"]
    # A container may forbid it, and a newer sanitizer does without.
    allowed = shutil.which(words[0]) and not subprocess.call([*words, "true"], stderr=DEVNULL)
    return words if allowed else []


@functools.cache
def is_loaded() -> bool:
    return hasattr(ctypes.CDLL(None), "__asan_poison_memory_region")


def require_loaded() -> None:
    if not is_loaded():
        raise UsageError(
            "--asan needs the sanitizer in each rank from its start. Use `comm-ops run`, or put "
            f"this before the launcher: {shlex.join(command_prefix())}"
        )
    # The compilers that this process starts would only be slowed by it.
    others = (each for each in os.environ.get(_PRELOAD, "").split(":") if "libasan" not in each)
    os.environ[_PRELOAD] = ":".join(others)


@contextlib.contextmanager
def forbidding(ranges: Sequence[tuple[int, int]]) -> Iterator[None]:
    """Meanwhile, an access to any of these addresses and lengths is reported."""
    process = ctypes.CDLL(None)
    for address, length in ranges:
        process["__asan_poison_memory_region"](ctypes.c_void_p(address), ctypes.c_size_t(length))
    try:
        yield
    finally:
        allow = process["__asan_unpoison_memory_region"]
        for address, length in ranges:
            allow(ctypes.c_void_p(address), ctypes.c_size_t(length))


def _library(name: str) -> str:
    compiler = find_compiler()
    path = compiler.run([f"-print-file-name={name}"], f"cannot look for {name}").strip()
    if not os.path.isabs(path) or not os.path.exists(path):
        raise UsageError(
            f"--asan needs GCC's {name}, which {compiler.command[0]} does not find: install it "
            "(dnf install libasan), or set CXX to a g++ that has it"
        )
    return os.path.realpath(path)
