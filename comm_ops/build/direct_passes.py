"""How one source of a program is compiled: for the host, and for each kind of core."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.dialect.device_functions import empty_device_functions, remove_places
from comm_ops.build.dialect.launches import DevicePass, HostPass
from comm_ops.build.dialect.rewriting import Rewrite
from comm_ops.build.dialect.rules import rewrite_dialect
from comm_ops.build.dialect.unit import Unit
from comm_ops.build.leniency import LENIENT_FLAGS
from comm_ops.build.sim_header_aliases import host_aliases, kernel_aliases
from comm_ops.build.sim_kernels import UNIT_FLAGS, chip_macros, core_macros
from comm_ops.build.sim_library import DIRECT_INCLUDE, HOST_INCLUDES, KERNEL_INCLUDES
from comm_ops.build.sim_scan import KernelScan, scan_kernel
from comm_ops.build.sim_units import CUBE, VECTOR
from comm_ops.build.toolchain import NATIVE_DIR, Source
from comm_ops.build.torch_sources import TorchUse, torch_use
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS

_HEADERS = DIRECT_INCLUDE / "comm_ops_direct"
# CANN's samples add include/aclnn to their path.
_HOST_INCLUDES = (*HOST_INCLUDES, NATIVE_DIR / "include" / "aclnn")
_DIALECT = re.compile(r"<<<|\b(?:__global__|__aicore__|__gm__|GM_ADDR)\b|\baicore\s*\]")
_THROWS = re.compile(r"\b(?:try|throw)\b")
# g++ lacks `#pragma unroll`, and the host's pass drops the bodies that use those names.
_FALSE_WARNINGS = ("-Wno-unknown-pragmas", "-Wno-unused-parameter", "-Wno-unused-function")
# Symbols are kept apart by objcopy, which also serves -dc.
_DEVICE_FLAGS = (
    *(flag for flag in UNIT_FLAGS if flag != "-fwhole-program"),
    *("-ffunction-sections", "-fdata-sections"),
)


@dataclass(frozen=True)
class DirectBuild:
    name: str  # the file's name; one that ends in ".so" is a shared library
    sources: Sequence[Path]
    include_dirs: Sequence[Path] = ()
    flags: Sequence[str] = ()  # for every pass, such as -D and -std
    host_flags: Sequence[str] = ()  # such as -O3
    plain_sources: Sequence[Path | Source] = ()  # compiled as they are, and linked after the others
    libraries: Sequence[Path] = ()  # as in Target
    link_flags: Sequence[str] = ()
    soc: str = DEFAULT_SOC
    cores: int | None = None  # vector cores
    auto_sync: bool = True
    debug: bool = False
    shares_device_code: bool = False  # -dc: a kernel may call the functions of another source


class SourcePasses:
    def __init__(self, build: DirectBuild, path: Path, unit_symbol: str) -> None:
        self.path = path
        self._build = build
        self._unit_symbol = unit_symbol
        self._soc = SOCS[build.soc]

    @functools.cached_property
    def scan(self) -> KernelScan:
        """As the cores see it. A source may refuse one kind with #error."""
        scans = []
        for kind in (VECTOR, CUBE):
            flags = ["-xc++", *self._core_macros(kind), *self._build.flags]
            folders = [*self._build.include_dirs, *_HOST_INCLUDES, host_aliases()]
            with contextlib.suppress(BuildError):
                scans.append(scan_kernel(self.path, flags, folders))
                if not scans[0].differs_by_core_macro():
                    break
        if not scans:
            text = self.path.read_text(errors="replace")
            return KernelScan(self.path, text, text)
        return functools.reduce(KernelScan.joined_with, scans)

    @functools.cached_property
    def is_in_dialect(self) -> bool:
        """If not, it is plain C++, and must not meet names such as `half` and `likely`."""
        if self.path.suffix == ".asc":
            return True
        if not _DIALECT.search(self.scan.code):
            return False
        code = " ".join(token for token in Unit(self.scan.code).tokens if '"' not in token)
        return _DIALECT.search(code.replace("operator <<<", "")) is not None

    @property
    def likely_first_kind(self) -> str | None:
        """What to compile for while the host's pass has yet to say which kernels there are."""
        heads = re.findall(r"[^;{}]*__global__[^;{}]*\{", self._lines_near_kernels)
        if not heads:
            return None
        return CUBE if all("__cube__" in head for head in heads) else VECTOR

    def host(self) -> Source:
        return self._with_torch(self._host())

    def _host(self) -> Source:
        flags = ["-xc++", "-include", str(_HEADERS / "allocations.h")]
        own = [*self._build.flags, *self._build.host_flags]
        if not self.is_in_dialect:
            return Source(self.path, [*flags, *own], self._folders)
        declaration = (
            f'extern __attribute__((visibility("hidden"))) const comm_ops::direct::DeviceUnit '
            f"{self._unit_symbol};\n"
        )
        unit = generated_folder({"comm_ops_unit.h": declaration}) / "comm_ops_unit.h"
        flags += [*self._dialect_flags, "-include", str(unit), "-DCOMM_OPS_HOST_PASS", "-D__CCE__"]
        flags += [
            *LENIENT_FLAGS,
            "-fno-strict-aliasing",
            "-fno-gnu-unique",
            "-fno-isolate-erroneous-paths-dereference",  # or `x / 0` is an illegal instruction
            "-ftrack-macro-expansion=0",
        ]
        rewrite = HostPass(self._unit_symbol, self._workspace_from_end)
        rewrites: list[Rewrite] = [remove_places, rewrite_dialect, rewrite, empty_device_functions]
        return Source(self.path, [*flags, *own, *_FALSE_WARNINGS], self._folders, rewrites=rewrites)

    def device(self, kind: str) -> Source:
        flags = ["-xc++", *_DEVICE_FLAGS, *self._dialect_flags, *self._core_macros(kind)]
        flags += ["-fexceptions"] * self._may_throw + ["-g"] * self._build.debug
        rewrites: list[Rewrite] = [rewrite_dialect, DevicePass(self._build.shares_device_code)]
        source = Source(self.path, [*flags, *self._build.flags], self._folders, rewrites=rewrites)
        return self._with_torch(source)

    def _with_torch(self, source: Source) -> Source:
        return self._torch_use.applied_to(source) if self._torch_use else source

    @functools.cached_property
    def _torch_use(self) -> TorchUse | None:
        return torch_use(self.path, self._build.include_dirs)

    @property
    def _lines_near_kernels(self) -> str:
        code = self.scan.code
        marks = (found.start() for found in re.finditer("__global__", code))
        return ";".join(code[max(mark - 100, 0) : mark + 2000] for mark in marks)

    @property
    def _dialect_flags(self) -> list[str]:
        flags = ["-DCOMM_OPS_DIRECT_LAUNCH", "-include", str(_HEADERS / "dialect.h")]
        if self.scan.tells_cores_apart:
            flags += ["-DCOMM_OPS_CORE_KIND_IS_FIXED"]
            flags += ["-DCOMM_OPS_CORE_KIND_AS_A_VALUE"] * self.scan.tests_core_kind_as_a_value()
        return flags

    @property
    def _folders(self) -> list[Path]:
        own = [DIRECT_INCLUDE, *KERNEL_INCLUDES, *_HOST_INCLUDES, kernel_aliases(), host_aliases()]
        return list(dict.fromkeys([*self._build.include_dirs, *own]))

    def _core_macros(self, kind: str) -> list[str]:
        chip = ["-D__CCE__", *chip_macros(self._soc)]
        return [*chip, *core_macros(self._soc, kind), "-D__NPU_DEVICE__"]

    @property
    def _may_throw(self) -> bool:
        """A core's pass reads the host's code too. It is quicker where that has no exceptions."""
        libraries = (name for name in self.scan.system_headers if not name.startswith("sys/"))
        return any("/" in name or name.endswith(".hpp") for name in libraries) or bool(
            _THROWS.search(self.scan.code)
        )

    @property
    def _workspace_from_end(self) -> int | None:
        defined = {
            flag[2:].partition("=")[0] for flag in self._build.flags if flag.startswith("-D")
        }
        return int("HAVE_TILING" in defined) if "HAVE_WORKSPACE" in defined else None
