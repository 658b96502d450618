"""Decides how often an operator's kernel is compiled: by types, tiling key and kind of core."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.dialect.device_functions import remove_places
from comm_ops.build.dialect.host_twins import prefer_core_functions
from comm_ops.build.dialect.rules import rewrite_dialect
from comm_ops.build.leniency import LENIENT_FLAGS
from comm_ops.build.sim_header_aliases import kernel_aliases
from comm_ops.build.sim_layout import installed_layout
from comm_ops.build.sim_library import KERNEL_FLAGS, KERNEL_INCLUDES
from comm_ops.build.sim_opdef import GE_TYPES, OpDef, SocConfig, TilingClass
from comm_ops.build.sim_scan import KernelScan, scan_kernel
from comm_ops.build.sim_templates import Instance, follows_tensors, kernel_instances
from comm_ops.build.sim_units import CUBE, VECTOR, UnitWriter
from comm_ops.build.toolchain import Source
from comm_ops.declaration.socs import SOCS, Soc
from comm_ops.errors import UsageError

# -fwhole-program keeps each unit's symbols to itself: a class that uses DTYPE_X has the same name
# in every unit, and the linker would otherwise keep only one of them.
_FLAGS = (*KERNEL_FLAGS, "-fwhole-program", "-fno-strict-aliasing", "-Wno-subobject-linkage")
# Without it, every kernel in the process would share a __BLOCK_LOCAL__ variable of one name.
_OWN_VARIABLES = ("-fno-gnu-unique",)
_BRIEF_ERRORS = ("-ftrack-macro-expansion=0",)
UNIT_FLAGS = (*_FLAGS, *_OWN_VARIABLES, *LENIENT_FLAGS, *_BRIEF_ERRORS)
# Many kernels end with a kernel<<<...>>> launcher, which g++ cannot parse. They hide it from CANN's
# CPU debugger with these macros. Other kernels must not see them, so that they keep their NPU form.
_HIDE_DIRECT_LAUNCHES = ("-DASCENDC_CPU_DEBUG=1", "-D__CCE_KT_TEST__=1")
_REWRITES = (remove_places, prefer_core_functions, rewrite_dialect)
_PASTED_TYPE_MACRO = re.compile(r"(DTYPE|FORMAT|ORIG)_?\s*##|##\s*_?(DTYPE|FORMAT)")


@dataclass(frozen=True)
class KernelFiles:
    kernel: Path
    include_dirs: Sequence[Path]
    options: Sequence[str] = ()
    include_first: Sequence[Path] = ()


@dataclass(frozen=True)
class KernelBinary:
    combination: int
    instance: Instance
    symbol: str


@dataclass
class Kernels:
    name: str
    sources: list[Source] = field(default_factory=list)
    binaries: list[KernelBinary] = field(default_factory=list)


@dataclass(frozen=True)
class KernelRow:
    """The kernel as one combination of types, or several alike, sees it."""

    writer: UnitWriter
    instances: list[Instance]
    flags: Sequence[str]
    folders: Sequence[Path]
    soc: Soc

    def sources(self, group: Sequence[Instance]) -> list[Source]:
        """For one of the writer's groups, or for any single instance."""
        sources = []
        rewrites = _REWRITES if self.writer.scan.needs_rewrite else ()
        mixed = ["-D__MIX_CORE_MACRO__=1"] if len(self.writer.core_kinds(group[0])) > 1 else []
        for kind in self.writer.core_kinds(group[0]):
            folder = generated_folder({"comm_ops_unit.cpp": self.writer.unit(group, kind)})
            flags = [*self.flags, *core_macros(self.soc, kind), *mixed]
            unit = folder / "comm_ops_unit.cpp"
            sources.append(Source(unit, flags, self.folders, rewrites=rewrites))
        return sources


class KernelRows:
    """Reads the kernel for a combination of types when that is first asked for."""

    def __init__(
        self,
        files: KernelFiles,
        opdef: OpDef,
        config: SocConfig,
        tiling_classes: Sequence[TilingClass],
        debug: bool,
    ) -> None:
        self.name = config.kernel_name or opdef.snake_name
        self.files, self.debug = files, debug
        self._op_type, self._config, self._soc = opdef.op_type, config, SOCS[config.soc]
        self._classes = {each.name: each.layout for each in tiling_classes}
        roots = [files.kernel, *files.include_first]
        self._include_dirs = [*files.include_dirs, *installed_layout(roots, files.include_dirs)]
        self._by_macros: list[tuple[set[str], KernelRow]] = []
        self._by_code: dict[str, KernelRow] = {}

    def row(self, combination: int) -> KernelRow:
        types = _type_macros(self._config, combination)
        for read_macros, row in self._by_macros:
            if read_macros <= {*types}:
                return row
        defines = [*chip_macros(self._soc), *types]
        defines += [option for option in self.files.options if option.startswith(("-D", "-U"))]
        scan = self._scan(defines)
        # Template libraries need this macro. A kernel that g++ takes as it is may rely on its
        # absence, to pass over what the simulator lacks.
        if "__CCE__" in scan.source and scan.needs_rewrite:
            defines.insert(0, "-D__CCE__")
            scan = self._scan(defines)
        if "<<<" in scan.code:
            defines += _HIDE_DIRECT_LAUNCHES
            scan = self._scan(defines)
        hidden = scan.has_code_hidden_by_key() or follows_tensors(scan)
        # Combinations that preprocess alike share their units, unless the scan cannot see it all.
        identity = scan.code + (str(types) if hidden or '"ORIG_DTYPE_' in scan.code else "")
        if identity not in self._by_code:
            with scan.blaming_missing_headers():
                self._by_code[identity] = self._new_row(scan, defines, combination)
        text = scan.source + str(self.files.options)
        reads_all = hidden or _PASTED_TYPE_MACRO.search(text)
        read = {flag for flag in types if reads_all or flag[2:].partition("=")[0] in text}
        self._by_macros.append((read, self._by_code[identity]))
        return self._by_code[identity]

    def all_keys(self, combinations: Sequence[int]) -> Kernels:
        kernels, written = Kernels(self.name), set()
        for combination in combinations:
            row = self.row(combination)
            if row.writer.prefix not in written:
                written.add(row.writer.prefix)
                groups = row.writer.groups(row.instances)
                kernels.sources += [source for group in groups for source in row.sources(group)]
            kernels.binaries += [
                KernelBinary(combination, each, row.writer.symbol(each)) for each in row.instances
            ]
        return kernels

    def _scan(self, defines: Sequence[str]) -> KernelScan:
        def scan_for(kind: str) -> KernelScan:
            flags = [*defines, *core_macros(self._soc, kind)]
            return scan_kernel(
                self.files.kernel, flags, self._include_dirs, self.files.include_first
            )

        scan = scan_for(VECTOR)
        if scan.differs_by_core_macro():
            # A vector kernel may refuse cube cores with #error. Any other fails in its cube unit.
            with contextlib.suppress(BuildError):
                return scan_for(CUBE).joined_with(scan)
        return scan

    def _new_row(self, scan: KernelScan, defines: Sequence[str], combination: int) -> KernelRow:
        expected = [*self._config.kernel_parameters, "workspace", "tiling"]
        _check_entry(scan, self.name, expected)
        writer = UnitWriter(
            scan,
            self.name,
            self._op_type,
            len(expected),
            self._classes,
            self.files.include_first,
            f"comm_ops_kernel_{combination}",
        )
        return KernelRow(
            writer,
            kernel_instances(scan, self._config, combination),
            [*UNIT_FLAGS, *(["-g"] if self.debug else []), *defines],
            [self.files.kernel.parent, *self._include_dirs, *KERNEL_INCLUDES, kernel_aliases()],
            self._soc,
        )


def generate_kernels(
    files: KernelFiles,
    opdef: OpDef,
    config: SocConfig,
    tiling_classes: Sequence[TilingClass],
    combinations: Sequence[int],
    debug: bool,
) -> Kernels:
    return KernelRows(files, opdef, config, tiling_classes, debug).all_keys(combinations)


def chip_macros(soc: Soc) -> list[str]:
    macros = [f"__NPU_ARCH__={soc.npu_arch}", f"__CCE_AICORE__={soc.core_version}"]
    macros += ["__DAV_C310__"] if soc.core_version == 310 else []
    return [f"-D{macro}" for macro in (*macros, "ASCENDC_TPL_KERNEL", "DETERMINISTIC_MODE=0")]


def core_macros(soc: Soc, kind: str) -> list[str]:
    word = "CUBE" if kind == CUBE else "VEC"
    return [f"-D__DAV_C{soc.core_version}_{word}__", f"-D__DAV_{word}__", f"-DSPLIT_CORE_{word}="]


def _type_macros(config: SocConfig, combination: int) -> list[str]:
    flags = []
    inputs = {tensor.name for tensor in config.inputs}
    for index, tensor in enumerate(config.tensors):
        in_place = index >= len(config.inputs) and tensor.name in inputs
        name = tensor.name.upper() + ("_REF" if in_place else "")
        ge_type = (tensor.kernel_types or tensor.types)[combination]
        flags += [
            f"-DDTYPE_{name}={GE_TYPES[ge_type].in_kernel}",
            f"-DORIG_DTYPE_{name}={ge_type}",
            f"-DFORMAT_{name}=FORMAT_{tensor.formats[combination]}",
        ]
    return flags


def _check_entry(scan: KernelScan, name: str, expected: Sequence[str]) -> None:
    parameters = next(iter(scan.entries(name)), None)
    if parameters is None:
        raise UsageError(f"{scan.kernel} has no __global__ function {name}({', '.join(expected)})")
    if len(parameters) != len(expected):
        raise UsageError(
            f"{scan.kernel}: {name} has {len(parameters)} parameters, but the OpDef gives it "
            f"{len(expected)}: {', '.join(expected)}"
        )
