"""Makes the device code of some sources ready to link with their host code.

The passes use the same names for different code. So each device object keeps its symbols to itself,
and a generated table leads from the host's stubs to its kernels.
"""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from comm_ops.build.cache import cached_folder, digest
from comm_ops.build.cache_place import CacheFull, name_in_cache
from comm_ops.build.compiler import BuildError, find_compiler, lack_of_room
from comm_ops.build.direct_kernels import (
    Stub,
    core_kinds,
    demangled,
    inferred_task_type,
    stated_task_type,
    stubs_in,
)
from comm_ops.build.direct_passes import DirectBuild, SourcePasses
from comm_ops.build.elf import ObjectFile, Symbol
from comm_ops.build.sim_pointers import relates_addresses
from comm_ops.build.sim_units import CUBE, VECTOR
from comm_ops.build.toolchain import Source
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError

Compile = Callable[[Sequence[Source]], list[Path]]

# Groups would be merged with the host's, and initialisers belong to the host.
_DROPPED_SECTIONS = (".group", ".init_array*", ".fini_array*")


class DeviceUnit:
    """One source, or with -dc all of them."""

    def __init__(self, build: DirectBuild, paths: Sequence[Path], compile_all: Compile) -> None:
        self.symbol = f"comm_ops_unit_{digest(list(map(str, paths)))[:12]}"
        self.passes = [SourcePasses(build, path, self.symbol) for path in paths]
        self._build, self._compile = build, compile_all
        self._devices: dict[str, ObjectFile] = {}
        self._task_types: dict[Stub, str] = {}

    def first_passes(self) -> list[Source]:
        """Those that need not wait for the host's."""
        kind = self._first_kind
        return [each.device(kind) for each in self._in_dialect] if kind else []

    def read_stubs(self, hosts: Sequence[ObjectFile]) -> None:
        for stub in dict.fromkeys(stub for host in hosts for stub in stubs_in(host)):
            self._task_types[stub] = self._task_type(stub)

    def objects(self, host_symbols: set[str]) -> list[Path]:
        """`host_symbols` are the global ones that the program's host code defines."""
        entries: dict[str, dict[str, Symbol]] = {}
        for stub, task_type in self._task_types.items():
            for kind in core_kinds(task_type):
                kernel = self._kernel(stub, kind)
                entries.setdefault(self._compiled_as(kind), {})[self._entry(stub, kind)] = kernel
        for kind, kernels in entries.items():
            self._check(self._device(kind), [*kernels.values()], host_symbols)
        return [_isolated(self._device(kind), kernels) for kind, kernels in entries.items()]

    def table(self) -> str:
        lines, rows = [], []
        for stub, task_type in self._task_types.items():
            used = {kind: self._entry(stub, kind) for kind in core_kinds(task_type)}
            lines += [f'extern "C" void {name}();' for name in used.values()]
            code = ", ".join(used.get(kind, "nullptr") for kind in (VECTOR, CUBE))
            rows.append(f'    {{"{stub.tag}", "KERNEL_TYPE_{task_type}", {code}}},')
        if not rows:
            return ""
        scans = [each.scan for each in self._in_dialect]
        has_variables = any("__BLOCK_LOCAL__" in scan.source for scan in scans)
        fields = (
            *(f"{self.symbol}_kernels", len(rows), f'"{self._build.soc}"'),
            SOCS[self._build.soc].vector_cores(self._build.cores),
            int(self._build.auto_sync),
            int(any(relates_addresses(scan.code) for scan in scans)),
            "comm_ops::sim::start_block_local_variables" if has_variables else "nullptr",
        )
        lines += [f"static const DeviceKernel {self.symbol}_kernels[] = {{", *rows, "};"]
        lines += [f"extern const DeviceUnit {self.symbol} = {{{', '.join(map(str, fields))}}};"]
        return "\n".join(lines) + "\n"

    @property
    def _in_dialect(self) -> list[SourcePasses]:
        return [each for each in self.passes if each.is_in_dialect]

    @property
    def _first_kind(self) -> str | None:
        kinds = {each.likely_first_kind for each in self._in_dialect}
        return next((kind for kind in (VECTOR, CUBE) if kind in kinds), None)

    def _compiled_as(self, kind: str) -> str:
        """One compilation serves code that never tells the kinds of core apart."""
        tells_apart = any(each.scan.tells_cores_apart for each in self._in_dialect)
        return kind if tells_apart else self._first_kind or VECTOR

    def _device(self, kind: str) -> ObjectFile:
        kind = self._compiled_as(kind)
        if kind not in self._devices:
            objects = self._compile([each.device(kind) for each in self._in_dialect])
            self._devices[kind] = ObjectFile(objects[0] if len(objects) == 1 else _joined(objects))
        return self._devices[kind]

    def _entry(self, stub: Stub, kind: str) -> str:
        return f"{self.symbol}_{self._compiled_as(kind)}_{digest(stub.tag)[:12]}"

    def _task_type(self, stub: Stub) -> str:
        if stated := stub.qualified_type or stated_task_type(stub, self._device(VECTOR)):
            return stated
        if stated := stated_task_type(stub, self._device(CUBE)):
            return stated
        scans = [each.scan for each in self._in_dialect]
        cube_only = any(re.search(r"#\s*define\s+ASCENDC_CUBE_ONLY", scan.source) for scan in scans)
        cube_only = cube_only or any(f.startswith("-DASCENDC_CUBE_ONLY") for f in self._build.flags)
        registers = any(scan.uses("REGIST_MATMUL_OBJ", "REGIST_CUBE_OBJ") for scan in scans)
        devices = {kind: self._device(kind) for kind in (VECTOR, CUBE)}
        return inferred_task_type(stub, devices, serves_matmul=registers and not cube_only)

    def _kernel(self, stub: Stub, kind: str) -> Symbol:
        if kernel := stub.find_in(self._device(kind)):
            return kernel
        raise UsageError(
            f"{self._sources}: the host launches {stub.readable}, but the pass for {kind} cores "
            "has no such kernel. Neither a kernel's declaration nor a template's launch may depend "
            "on g_coreType or on macros such as __NPU_ARCH__, which the host's pass lacks"
        )

    def _check(self, device: ObjectFile, kernels: Sequence[Symbol], host_symbols: set[str]) -> None:
        reached = device.reached_from(kernels)
        if foreign := sorted(s.name for s in reached if not s.section and s.name in host_symbols):
            raise UsageError(
                f"{self._sources}: a kernel uses {', '.join(demangled(foreign))}, which another "
                "source defines. As with CANN's compiler, add -dc, or define it in a header"
            )
        starts = (s for name, s in device.defined.items() if "__static_initialization" in name)
        set_at_start = {used for start in starts for used in device.used_by(start.section)}
        if unset := sorted(s.name for s in reached & set_at_start if device.starts_as_zeros(s)):
            raise UsageError(
                f"{self._sources}: a kernel uses the global variable "
                f"{', '.join(demangled(unset))}, whose initialiser only the host runs. Make it "
                "constexpr, or pass it as an argument"
            )

    @property
    def _sources(self) -> str:
        return ", ".join(str(each.path) for each in self._in_dialect)


def _joined(objects: Sequence[Path]) -> Path:
    def link(folder: Path) -> None:
        arguments: list[str | Path] = ["-r", "-nostdlib", *objects, "-o", folder / "joined.o"]
        find_compiler().run(arguments, "the device code does not link")

    return (
        cached_folder("binaries", digest("joined", [*map(name_in_cache, objects)]), link)
        / "joined.o"
    )


def _isolated(device: ObjectFile, entries: dict[str, Symbol]) -> Path:
    """A copy whose only global symbols are these second names of its kernels."""
    options = [f"--remove-section={name}" for name in _DROPPED_SECTIONS]
    options += ["--keep-global-symbol=comm_ops_no_symbol"]
    for name, kernel in entries.items():
        place = f"{device.section_name(kernel.section)}:{kernel.offset}"
        options.append(f"--add-symbol={name}={place},global,function")

    def copy(folder: Path) -> None:
        if shutil.which("objcopy") is None:
            raise UsageError(
                "objcopy is not on PATH. Install it: apt install binutils, or dnf install binutils"
            )
        (folder / "options").write_text("\n".join(options), errors="surrogateescape")
        command = ["objcopy", f"@{folder / 'options'}", str(device.path), str(folder / "device.o")]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if reason := lack_of_room(done.stderr):
            raise CacheFull(reason)
        if done.returncode != 0:
            raise BuildError("objcopy failed on the device code", done.stderr)

    return cached_folder("binaries", digest(name_in_cache(device.path), options), copy) / "device.o"
