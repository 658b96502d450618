"""Writes the C++ units that wrap a kernel's file, as CANN's build does."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.sim_implied import implied_lines
from comm_ops.build.sim_opdef import TilingLayout
from comm_ops.build.sim_pointers import may_cast_offsets_to_pointers, relates_addresses
from comm_ops.build.sim_scan import KernelScan
from comm_ops.build.sim_templates import Instance

VECTOR, CUBE = "vector", "cube"
# kernel_tiling.h has these already.
_LIBRARY_STRUCTURES = re.compile(
    r"(TCube|Mc2Init|Mc2Cc|(Log)?SoftMax|(Batch|Deep|Group|Rms)Norm|LayerNorm(Grad(Beta)?|Separate)?"
    r"|(Un)?Pad|Topk|ConfusionTranspose)Tiling"
)
_READS_BY_NAME = ("WITH_STRUCT", "PTR_WITH_STRUCT", "MEMBER")
# Larger units save little, and keep the other processors idle.
_MOST_TEMPLATES_IN_A_UNIT = 16


@dataclass(frozen=True)
class UnitWriter:
    scan: KernelScan
    name: str
    op_type: str
    parameter_count: int
    classes: Mapping[str, TilingLayout]
    include_first: Sequence[Path]
    prefix: str  # of the entry functions

    def symbol(self, instance: Instance) -> str:
        return f"{self.prefix}_{instance.key}"

    def groups(self, instances: Sequence[Instance]) -> list[list[Instance]]:
        """Keys share a unit if the kernel can test its key at run time and they read one type."""
        if self.scan.needs_constant_key():
            return [[instance] for instance in instances]
        reads_type = bool(self.scan.calls("GET_TILING_DATA"))
        alike: dict[object, list[Instance]] = {}
        for each in instances:
            tiling_type = self._tiling_type(each) if reads_type else ""
            traits = tiling_type, self.core_kinds(each), each.deterministic
            alike.setdefault(traits, []).append(each)
        size = _MOST_TEMPLATES_IN_A_UNIT if self.scan.is_template() else len(instances)
        return [group[i : i + size] for group in alike.values() for i in range(0, len(group), size)]

    def core_kinds(self, instance: Instance) -> tuple[str, ...]:
        """Those to compile for. One compilation serves a kernel that never tells them apart."""
        if not self.scan.tells_cores_apart or "AIV" in instance.task_type:
            return (VECTOR,)
        return (CUBE,) if instance.task_type.endswith(("ONLY", "1_0")) else (VECTOR, CUBE)

    def unit(self, group: Sequence[Instance], kind: str) -> str:
        one_key = len(group) == 1
        # The kernel's system headers come before the renaming, which would break them.
        lines = [f"#include <{name}>" for name in self.scan.system_headers]
        lines += self._implied_lines
        lines += ['#include "comm_ops_kernel/data_types.h"', '#include "kernel_operator.h"']
        lines += ['#include "comm_ops_kernel/tiling_macros.h"']
        if self.scan.tells_cores_apart:
            if self.scan.tests_core_kind_as_a_value():
                lines += ["#define COMM_OPS_CORE_KIND_AS_A_VALUE"]
            lines += ['#include "comm_ops_kernel/core_kind.h"']
        if "__BLOCK_LOCAL__" in self.scan.source:
            lines += ['#include "comm_ops_kernel/block_local.h"']
        if self._relates_addresses:
            lines += ['#include "sim/ub_distances.h"']
        if self.scan.needs_rewrite:
            # The rewrite tells a core's functions by it, and then removes it.
            lines += ["#undef __aicore__", "#define __aicore__ __aicore__"]
        if one_key:
            lines += [f"#define TILING_KEY_VAR {group[0].key}UL"]
        else:
            lines += ["static thread_local uint64_t comm_ops_key;"]
            lines += ["#define TILING_KEY_VAR comm_ops_key"]
        if group[0].deterministic:
            lines += ["#undef DETERMINISTIC_MODE", "#define DETERMINISTIC_MODE 1"]
        lines += self._renaming()
        lines += _structures(self._needed_classes())
        lines += [self._tiling_type(group[0])]
        lines += [f'#include "{path}"' for path in (*self.include_first, self.scan.kernel.name)]
        for instance in group:
            lines += self._entry(instance, kind, one_key)
        if re.search(r"\bstruct\s+HcclOpResParam\s*\{", self.scan.code):
            # Repositories differ in where this structure has its table of ranks.
            lines += ['#include "sim/context_layout.h"']
        if may_cast_offsets_to_pointers(self.scan.code):
            lines += ['#include "sim/small_pointers.h"']
        return "\n".join(lines) + "\n"

    @functools.cached_property
    def _implied_lines(self) -> list[str]:
        return implied_lines(self.scan)

    @functools.cached_property
    def _relates_addresses(self) -> bool:
        return relates_addresses(self.scan.code)

    def _entry(self, instance: Instance, kind: str, one_key: bool) -> list[str]:
        """With two compilations, the launch enters the vector one, which hands cube cores on."""
        symbol, before, body = self.symbol(instance), [], []
        if len(self.core_kinds(instance)) > 1 and kind == CUBE:
            symbol += "_on_cube"
        elif len(self.core_kinds(instance)) > 1:
            before = [f'extern "C" void {symbol}_on_cube(uint8_t**);']
            body = [f"  if (::comm_ops::sim::this_core().is_cube) return {symbol}_on_cube(given);"]
        if "__BLOCK_LOCAL__" in self.scan.source:
            body += ["  ::comm_ops::sim::start_block_local_variables();"]
        if self._relates_addresses:
            body += ["  ::comm_ops::sim::keep_ub_distances();"]
        if not one_key:
            body += [f"  comm_ops_key = {instance.key}UL;"]
        arguments = ", ".join(f"given[{i}]" for i in range(self.parameter_count))
        return [
            *before,
            'extern "C" __attribute__((externally_visible, visibility("default")))',
            f"void {symbol}(uint8_t** given) {{",
            *body,
            f"  ::{self.name}{instance.template_arguments}({arguments});",
            "}",
        ]

    def _renaming(self) -> list[str]:
        """CANN renames every kernel, so one may be called `abs` like the C library's function."""
        name, renamed = self.name, f"{self.name}_kernel"
        while renamed in self.scan.code:
            renamed += "_"
        lines = [f"#define {name} {renamed}"]
        if len(self.scan.calls(name)) > len(self.scan.entries(name)):
            # A kernel called `sqrt` may also call the function `sqrt`, which the macro would hide.
            call = f"{name}(values...)"
            head = f"template <class... Values> constexpr auto {renamed}(Values... values)"
            lines.insert(0, f"{head} -> decltype({call}) {{ return {call}; }}")
        return lines

    def _needed_classes(self) -> list[TilingLayout]:
        """This operator's, and those that the kernel uses but does not define.

        Shared host headers register other operators' classes too, and a kernel may have its own
        structures of the same names.
        """
        registers = bool(self.scan.calls("REGISTER_TILING_DEFAULT"))
        return [
            layout
            for name, layout in self.classes.items()
            if self.scan.lacks_type(layout.name)
            or (
                re.fullmatch(rf"{self.op_type}(_\d+)?", name)
                and not (registers and self.scan.defines_type(layout.name))
            )
        ]

    def _tiling_type(self, instance: Instance) -> str:
        """Directives that define what GET_TILING_DATA reads."""
        define = "#define COMM_OPS_TILING_TYPE"
        if instance.tiling_struct:
            return f"{define} {instance.tiling_struct}"
        names = [",".join(call) for call in self.scan.calls("REGISTER_TILING_DEFAULT")]
        names += self._registered_class(instance)
        text = f"{define} {names[0]}" if names else ""
        for condition, *name in reversed(self.scan.calls("REGISTER_TILING_FOR_TILINGKEY")):
            test = re.sub(r"\bTILING_KEY_VAR\b", f"{instance.key}UL", condition.replace('"', ""))
            text = f"#if {test}\n{define} {','.join(name)}\n#else\n{text}\n#endif"
        return text

    def _registered_class(self, instance: Instance) -> list[str]:
        """In CANN it is always the operator's class. A kernel may also expect its key's here."""
        general, of_key = (self.classes.get(self.op_type + end) for end in ("", f"_{instance.key}"))
        if general is None or of_key is None:
            return [each.name for each in (general, of_key) if each]
        calls = (c for form in _READS_BY_NAME for c in self.scan.calls(f"GET_TILING_DATA_{form}"))
        read_by_name = any(call[0] == of_key.name for call in calls)
        unused = self.scan.uses(general.name) and not self.scan.uses(of_key.name)
        return [general.name if read_by_name or unused else of_key.name]


def _structures(layouts: Sequence[TilingLayout]) -> list[str]:
    """The kernel's plain form of tiling classes, laid out as SaveToBuffer writes them."""
    written: dict[str, str] = {}

    def write(layout: TilingLayout) -> None:
        if layout.name in written or _LIBRARY_STRUCTURES.fullmatch(layout.name):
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
