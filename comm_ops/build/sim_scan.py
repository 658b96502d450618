"""Finds what CANN's build reads from a kernel's source: keys, task types and tiling structures.

The kernel is preprocessed against empty copies of the simulator's headers. That takes a few
milliseconds, honours the operator's own #if and #define, and leaves the macros we look for intact.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import find_compiler
from comm_ops.build.sim_library import KERNEL_INCLUDES, SIM_DIR
from comm_ops.errors import UsageError

DATA_TYPES_HEADER = SIM_DIR / "tiling_include" / "comm_ops_kernel" / "data_types.h"
_KEY_MARK = "comm_ops_scanned_key"
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"((?: \d)*)$')
_TASK_TYPES = ("AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2")


@dataclass(frozen=True)
class KernelScan:
    kernel: Path
    code: str  # preprocessed, without system headers
    source: str  # the kernel and the operator's own headers, as written

    def calls(self, macro: str) -> list[list[str]]:
        # A plain search is a hundred times quicker than the pattern, and most macros are absent.
        return macro_calls(self.code, macro) if macro in self.code else []

    def tiling_keys(self) -> list[int]:
        keys = (self.integer(call[0], "TILING_KEY_IS") for call in self.calls(f"{_KEY_MARK} =="))
        return list(dict.fromkeys(keys)) or [0]

    def needs_constant_key(self) -> bool:
        pattern = r"\bTILING_KEY_VAR\b|(constexpr|#\s*(el)?if).*\bTILING_KEY_IS\b"
        # REGISTER_TILING_FOR_TILINGKEY names the key inside a string, which the build evaluates.
        return re.search(pattern, re.sub(r'"[^"\n]*"', '""', self.source)) is not None

    def lacks_type(self, name: str) -> bool:
        """Whether the code uses the name and has no definition of it."""
        if name not in self.code or not re.search(rf"\b{name}\b", self.code):
            return False
        return re.search(type_definition(name), self.code) is None

    def task_type(self, key: int) -> str:
        for call in self.calls("KERNEL_TASK_TYPE"):
            if self.integer(call[0], "KERNEL_TASK_TYPE") == key:
                return self.checked_task_type(call[-1])
        defaults = self.calls("KERNEL_TASK_TYPE_DEFAULT")
        return self.checked_task_type(defaults[0][0]) if defaults else self._inferred_task_type

    def checked_task_type(self, text: str) -> str:
        name = text.rpartition("::")[2]
        if name.removeprefix("KERNEL_TYPE_") not in _TASK_TYPES:
            known = ", ".join(f"KERNEL_TYPE_{each}" for each in _TASK_TYPES)
            raise UsageError(f"{self.kernel}: the simulator has no task type {name}, only {known}")
        return name

    def integer(self, text: str, macro: str) -> int:
        found = re.fullmatch(r"[(\s]*(0[xX][0-9a-fA-F]+|\d+|true|false)[uUlL]*[)\s]*", text)
        if found is None:
            raise UsageError(
                f"{self.kernel}: {macro} needs a number or a macro for one, as in CANN, not {text}"
            )
        word = {"true": "1", "false": "0"}.get(found[1], found[1]).lower()
        return int(word, 16 if "x" in word else 8 if word.startswith("0") else 10)

    def entry_parameters(self, name: str) -> list[str] | None:
        for found in re.finditer(
            rf"\b__global__\b[^(){{}};]*?(?=\b{re.escape(name)}\s*\()", self.code
        ):
            return macro_calls(self.code[found.end() :], name)[0]
        return None

    @functools.cached_property
    def _inferred_task_type(self) -> str:
        """CANN goes by the instructions that a kernel compiles to; we go by the APIs it names."""

        def uses(pattern: str) -> bool:
            return re.search(rf"\b({pattern})\b", self.code) is not None

        synchronises = uses("SyncAll|CrossCoreSetFlag")
        if not uses("MatmulImpl|REGIST_MATMUL_OBJ|ASCEND_IS_AIC"):
            return "KERNEL_TYPE_MIX_AIV_1_0" if synchronises else "KERNEL_TYPE_AIV_ONLY"
        cube_only = re.search(r"#\s*define\s+ASCENDC_CUBE_ONLY", self.source) or not uses(
            "REGIST_MATMUL_OBJ|ASCEND_IS_AI[CV]|g_coreType|VECIN|VECOUT|VECCALC"
        )
        if cube_only:
            return "KERNEL_TYPE_MIX_AIC_1_0" if synchronises else "KERNEL_TYPE_AIC_ONLY"
        return "KERNEL_TYPE_MIX_AIC_1_2"


def type_definition(name: str) -> str:
    """A pattern for the definition of a type in C++ text."""
    return (
        rf"\b(struct|class|union|enum)\s+(alignas\s*\(\w+\)\s*)?{name}\s*(final\s*)?[{{:]"
        rf"|\busing\s+{name}\s*=|(\btypedef\b[^;]*|}}\s*)\b{name}\s*;"
    )


def scan_kernel(
    kernel: Path,
    flags: Sequence[str],
    include_dirs: Sequence[Path],
    include_first: Sequence[Path] = (),
) -> KernelScan:
    arguments = ["-E", "-w", "-std=c++17", "-include", str(DATA_TYPES_HEADER), *flags]
    arguments += [word for path in include_first for word in ("-include", str(path))]
    arguments += [f"-DTILING_KEY_IS(key)=({_KEY_MARK} == (key))"]
    arguments += [f"-I{folder}" for folder in (*include_dirs, _empty_headers())]
    output = find_compiler().run([*arguments, kernel], f"{kernel} does not compile")
    lines, files, in_system_header = [], {str(kernel)}, False
    for line in output.splitlines():
        if marker := _LINE_MARKER.match(line):
            in_system_header = "3" in marker[2]
            if not in_system_header:
                files.add(re.sub(r"\\(.)", r"\1", marker[1]))
        elif line and not in_system_header:
            lines.append(line)
    own = [Path(name) for name in sorted(files - {str(DATA_TYPES_HEADER)})]
    source = "\n".join(path.read_text(errors="replace") for path in own if path.is_file())
    return KernelScan(kernel, "\n".join(lines), source)


def macro_calls(code: str, macro: str) -> list[list[str]]:
    """The arguments of each use of `macro`, split as the preprocessor would."""
    calls = []
    for start in re.finditer(rf"\b{macro}\s*\(", code):
        arguments, depth, begin = [], 0, start.end()
        for token in re.compile(r'"(?:\\.|[^"\\])*"|[(),]').finditer(code, begin):
            if depth == 0 and token[0] in ",)":
                arguments.append(code[begin : token.start()].strip())
                begin = token.end()
                if token[0] == ")":
                    break
            else:
                depth += {"(": 1, ")": -1}.get(token[0], 0)
        calls.append(arguments)
    return calls


@functools.cache
def _header_names() -> list[str]:
    return [str(path.relative_to(top)) for top in KERNEL_INCLUDES for path in top.rglob("*.h")]


def _empty_headers() -> Path:
    return generated_folder(dict.fromkeys(_header_names(), ""))
