"""What a build is asked for, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_SOC = "ascend910b"
DEFAULT_VENDOR = "custom"


@dataclass(frozen=True)
class BuildSettings:
    device: str  # "cpu", "sim" or "npu"
    soc: str = DEFAULT_SOC  # the cpu device ignores it
    vendor: str = DEFAULT_VENDOR
    debug: bool = False
    jobs: int | None = None  # None: one for each usable core


@dataclass(frozen=True)
class BuiltOperator:
    """One operator, compiled into a library of its own."""

    library: Path  # exports aclnn<Op>GetWorkspaceSize and aclnn<Op>
    header: Path  # aclnn_<op>.h
    extra_headers: tuple[Path, ...] = ()  # what `header` includes from its own folder
