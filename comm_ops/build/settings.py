"""What a build is asked for, and what it gives back."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError

if TYPE_CHECKING:
    from comm_ops.build.sim_first_use import KernelsOnFirstUse

DEFAULT_VENDOR = "custom"
MSSANITIZER_VARIABLE = "COMM_OPS_MSSANITIZER"


@dataclass(frozen=True)
class BuildSettings:
    device: str  # "cpu", "sim" or "npu"
    soc: str = DEFAULT_SOC  # the cpu device ignores it
    vendor: str = DEFAULT_VENDOR
    debug: bool = False
    jobs: int | None = None  # None: one for each usable core
    kernels_on_first_use: bool = False  # for sim: the library then works only through `kernels`
    asan: bool = False  # for cpu: the library then loads only where the sanitizer is preloaded
    sanitizer: bool = False  # for npu: kernels are instrumented for mssanitizer


@dataclass(frozen=True)
class BuiltOperator:
    """One operator, compiled into a library of its own."""

    library: Path  # exports aclnn<Op>GetWorkspaceSize and aclnn<Op>
    header: Path  # aclnn_<op>.h
    extra_headers: tuple[Path, ...] = ()  # what `header` includes from its own folder
    notes: tuple[str, ...] = ()  # for the user: what of its sources does not run
    kernels: "KernelsOnFirstUse | None" = None  # those that the library lacks


def for_mssanitizer(device: str) -> bool:
    """`comm-ops debug --tool` sets the variable, so that it reaches any program's builds."""
    asked = os.environ.get(MSSANITIZER_VARIABLE) or "0"
    if asked not in ("0", "1"):
        raise UsageError(f"{MSSANITIZER_VARIABLE}={asked!r} must be 0 or 1")
    return device == "npu" and asked == "1"


def checked_vendor(name: str) -> str:
    """A vendor's name becomes a folder, a CMake target and a Python module."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise UsageError(
            f"the vendor name {name!r} must be a plain identifier: at most 64 letters, digits "
            "and underscores, not starting with a digit"
        )
    return name
