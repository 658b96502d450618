"""Generates the units that compile an operator's kernel, once for each set of macros it reads."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.sim_layout import installed_layout
from comm_ops.build.sim_library import KERNEL_INCLUDES
from comm_ops.build.sim_opdef import GE_TYPES, OpDef, SocConfig, TilingClass, TilingLayout
from comm_ops.build.sim_scan import KernelScan, scan_kernel
from comm_ops.build.sim_templates import Instance, kernel_instances
from comm_ops.build.toolchain import Source
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError

# -fwhole-program keeps each unit's symbols to itself: a class that uses DTYPE_X has the same name
# in every unit, and the linker would otherwise keep only one of them.
_FLAGS = ("-O0", "-g1", "-fwhole-program", "-fno-strict-aliasing", "-Wno-subobject-linkage")
_BRIEF_ERRORS = ("-ftrack-macro-expansion=0",)
_CHIP_MACROS = {
    2201: ("__CCE_AICORE__=220", "__DAV_C220_VEC__", "__DAV_VEC__"),
    3510: ("__CCE_AICORE__=310", "__DAV_C310__", "__DAV_C310_VEC__", "__DAV_VEC__"),
}
# Many kernels end with a kernel<<<...>>> launcher, which g++ cannot parse. They hide it from CANN's
# CPU debugger with these macros. Other kernels must not see them, so that they keep their NPU form.
_HIDE_DIRECT_LAUNCHES = ("-DASCENDC_CPU_DEBUG=1", "-D__CCE_KT_TEST__=1")
_PER_CORE_KIND_MACRO = re.compile(r"\b__DAV_(C\d+_)?(CUBE|VEC)__\b")
_LIBRARY_STRUCTURES = ("TCubeTiling", "Mc2InitTiling", "Mc2CcTiling")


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


def find_kernel_file(source_dir: Path, opdef: OpDef, config: SocConfig) -> Path:
    folder = source_dir / "op_kernel"
    name = f"{config.kernel_file or opdef.snake_name}.cpp"
    found = sorted(folder.rglob(name), key=lambda path: len(path.parts))
    if not found:
        raise UsageError(
            f"{folder} has no {name}. CANN names the kernel's file after the OpDef, unless "
            'ExtendCfgInfo("opFile.value", ...) gives another name'
        )
    return found[0]


def generate_kernels(
    files: KernelFiles,
    opdef: OpDef,
    config: SocConfig,
    tiling_classes: Sequence[TilingClass],
    combinations: Sequence[int],
    debug: bool,
) -> Kernels:
    kernel, options, first = files.kernel, files.options, files.include_first
    include_dirs = [*files.include_dirs, *installed_layout([kernel, *first], files.include_dirs)]
    architecture = SOCS[config.soc].npu_arch
    macros = (f"__NPU_ARCH__={architecture}", *_CHIP_MACROS[architecture], "ASCENDC_TPL_KERNEL")
    common = [f"-D{macro}" for macro in macros]
    common += [option for option in options if option.startswith(("-D", "-U"))]
    kernels = Kernels(config.kernel_name or opdef.snake_name)
    classes = {each.name: each.layout for each in tiling_classes}
    built: dict[str, list[tuple[Instance, str]]] = {}
    scan = None
    for combination in combinations:
        defines = [*common, *_type_macros(config, combination)]
        if scan is None or re.search("DTYPE_|FORMAT_", scan.source + str(options)):
            scan = scan_kernel(kernel, defines, include_dirs, first)
        if "<<<" in scan.code:
            defines += _HIDE_DIRECT_LAUNCHES
            scan = scan_kernel(kernel, defines, include_dirs, first)
        # Combinations that preprocess alike share a unit, unless a quoted condition may differ.
        identity = scan.code + (str(defines) if '"ORIG_DTYPE_' in scan.code else "")
        if identity not in built:
            with scan.blaming_missing_headers():
                instances = kernel_instances(scan)
                _check_entry(scan, kernels.name, config, instances)
            built[identity] = [
                (each, f"comm_ops_kernel_{combination}_{each.key}") for each in instances
            ]
            writer = _UnitWriter(
                scan, kernels.name, opdef.op_type, len(config.tensors), classes, first
            )
            flags = [*_FLAGS, *_BRIEF_ERRORS, *(["-g"] if debug else []), *defines]
            for text in writer.units(built[identity]):
                unit = generated_folder({"comm_ops_unit.cpp": text}) / "comm_ops_unit.cpp"
                folders = [kernel.parent, *include_dirs, *KERNEL_INCLUDES]
                kernels.sources.append(Source(unit, flags, folders))
        kernels.binaries += [KernelBinary(combination, *entry) for entry in built[identity]]
    return kernels


def _type_macros(config: SocConfig, combination: int) -> list[str]:
    flags = []
    inputs = {tensor.name for tensor in config.inputs}
    for index, tensor in enumerate(config.tensors):
        in_place = index >= len(config.inputs) and tensor.name in inputs
        name = tensor.name.upper() + ("_REF" if in_place else "")
        ge_type = tensor.types[combination]
        flags += [
            f"-DDTYPE_{name}={GE_TYPES[ge_type].in_kernel}",
            f"-DORIG_DTYPE_{name}={ge_type}",
            f"-DFORMAT_{name}=FORMAT_{tensor.formats[combination]}",
        ]
    return flags


def _check_entry(
    scan: KernelScan, name: str, config: SocConfig, instances: Sequence[Instance]
) -> None:
    expected = [*(tensor.name for tensor in config.tensors), "workspace", "tiling"]
    parameters = scan.entry_parameters(name)
    if parameters is None:
        raise UsageError(f"{scan.kernel} has no __global__ function {name}({', '.join(expected)})")
    if len(parameters) != len(expected):
        raise UsageError(
            f"{scan.kernel}: {name} has {len(parameters)} parameters, but the OpDef gives it "
            f"{len(expected)}: {', '.join(expected)}"
        )
    macro = _PER_CORE_KIND_MACRO.search(scan.source)
    if macro and any("AIC" in instance.task_type for instance in instances):
        raise UsageError(
            f"{scan.kernel}: the simulator lacks {macro[0]} on cube cores, since it compiles a "
            "kernel once for both kinds of core. Use ASCEND_IS_AIC and ASCEND_IS_AIV"
        )


@dataclass(frozen=True)
class _UnitWriter:
    scan: KernelScan
    name: str
    op_type: str
    tensor_count: int
    classes: dict[str, TilingLayout]
    include_first: Sequence[Path]

    def units(self, entries: Sequence[tuple[Instance, str]]) -> list[str]:
        """Keys share a unit if the kernel can test its key at run time and they read one type."""
        if self.scan.needs_constant_key():
            return [self._unit([entry]) for entry in entries]
        reads_type = bool(self.scan.calls("GET_TILING_DATA"))
        by_type: dict[str, list[tuple[Instance, str]]] = {}
        for entry in entries:
            by_type.setdefault(self._tiling_type(entry[0]) if reads_type else "", []).append(entry)
        return [self._unit(alike) for alike in by_type.values()]

    def _unit(self, entries: Sequence[tuple[Instance, str]]) -> str:
        first = entries[0][0]
        one_key = len(entries) == 1
        lines = ['#include "comm_ops_kernel/data_types.h"', '#include "kernel_operator.h"']
        lines += ['#include "comm_ops_kernel/tiling_macros.h"']
        if one_key:
            lines += [f"#define TILING_KEY_VAR {first.key}UL"]
        else:
            lines += ["static thread_local uint64_t comm_ops_key;"]
            lines += ["#define TILING_KEY_VAR comm_ops_key"]
        lines += _structures(self._needed_classes())
        lines += [self._tiling_type(first)]
        if hasattr(ctypes.CDLL(None), self.name):
            # A kernel such as `abs` would clash with the C library. CANN renames every kernel.
            lines += [f"#define {self.name} {self.name}_kernel"]
        lines += [f'#include "{path}"' for path in (*self.include_first, self.scan.kernel.name)]
        arguments = ", ".join(f"arguments[{i}]" for i in range(self.tensor_count + 2))
        for instance, symbol in entries:
            lines += [
                'extern "C" __attribute__((externally_visible, visibility("hidden")))',
                f"void {symbol}(uint8_t** arguments) {{",
                *([] if one_key else [f"  comm_ops_key = {instance.key}UL;"]),
                f"  ::{self.name}{instance.template_arguments}({arguments});",
                "}",
            ]
        if re.search(r"\bstruct\s+HcclOpResParam\s*\{", self.scan.code):
            # Repositories differ in where this structure has its table of ranks.
            lines += ['#include "sim/context_layout.h"']
        return "\n".join(lines) + "\n"

    def _needed_classes(self) -> list[TilingLayout]:
        """This operator's, and those that the kernel uses but does not define.

        Shared host headers register other operators' classes too, and a kernel may have its own
        structures of the same names.
        """
        return [
            layout
            for name, layout in self.classes.items()
            if re.fullmatch(rf"{self.op_type}(_\d+)?", name) or self.scan.lacks_type(layout.name)
        ]

    def _tiling_type(self, instance: Instance) -> str:
        """Directives that define what GET_TILING_DATA reads."""
        define = "#define COMM_OPS_TILING_TYPE"
        if instance.tiling_struct:
            return f"{define} {instance.tiling_struct}"
        layout = self.classes.get(f"{self.op_type}_{instance.key}") or self.classes.get(
            self.op_type
        )
        names = [",".join(call) for call in self.scan.calls("REGISTER_TILING_DEFAULT")]
        names += [layout.name] if layout else []
        text = f"{define} {names[0]}" if names else ""
        for condition, *name in reversed(self.scan.calls("REGISTER_TILING_FOR_TILINGKEY")):
            test = re.sub(r"\bTILING_KEY_VAR\b", f"{instance.key}UL", condition.replace('"', ""))
            text = f"#if {test}\n{define} {','.join(name)}\n#else\n{text}\n#endif"
        return text


def _structures(layouts: Sequence[TilingLayout]) -> list[str]:
    """The kernel's plain form of tiling classes, laid out as SaveToBuffer writes them."""
    written: dict[str, str] = {}

    def write(layout: TilingLayout) -> None:
        if layout.name in written or layout.name in _LIBRARY_STRUCTURES:
            return
        members = []
        for each in layout.fields:
            if each.structure:
                write(each.structure)
            kind = each.structure.name if each.structure else each.type
            members.append(f"  {kind} {each.name}{f'[{each.count}]' if each.count else ''};")
        written[layout.name] = "\n".join([f"struct alignas(8) {layout.name} {{", *members, "};"])

    for layout in layouts:
        write(layout)
    return list(written.values())
