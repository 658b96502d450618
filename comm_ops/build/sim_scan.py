"""Finds what CANN's build reads from a kernel's source: keys, task types and tiling structures.

The kernel is preprocessed against empty copies of the simulator's headers. That takes a few
milliseconds, honours the operator's own #if and #define, and leaves the macros we look for intact.
"""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError, find_compiler
from comm_ops.build.inputs import Inputs
from comm_ops.build.missing_headers import NOT_FOUND, header_folder
from comm_ops.build.objects import ObjectRecipe
from comm_ops.build.sim_library import KERNEL_INCLUDES, SIM_DIR
from comm_ops.errors import UsageError

DATA_TYPES_HEADER = SIM_DIR / "tiling_include" / "comm_ops_kernel" / "data_types.h"
_KEY_MARK = "comm_ops_scanned_key"
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"((?: \d)*)$', re.MULTILINE)
_TASK_TYPES = ("AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2")


@dataclass(frozen=True)
class KernelScan:
    kernel: Path
    code: str  # preprocessed, without system headers
    source: str  # the kernel and the operator's own headers, as written
    missing_headers: BuildError | None = None

    @contextmanager
    def blaming_missing_headers(self) -> Iterator[None]:
        """What the kernel seems to lack may be in a header that was not found."""
        try:
            yield
        except UsageError:
            if self.missing_headers:
                raise self.missing_headers from None
            raise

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
    """A header that is missing counts as empty, so that the compilation can list every error."""
    arguments = ["-E", "-w", "-std=c++17", "-include", str(DATA_TYPES_HEADER), *flags]
    arguments += [word for path in include_first for word in ("-include", os.path.abspath(path))]
    arguments += [f"-DTILING_KEY_IS(key)=({_KEY_MARK} == (key))"]
    folders = [Path(os.path.abspath(folder)) for folder in (*include_dirs, _empty_headers())]
    try:
        return _preprocessed(kernel, arguments, folders)
    except BuildError as error:
        missing = NOT_FOUND.findall(error.output)
        if not missing:
            raise
        empty = header_folder(dict.fromkeys(missing, ""))
        try:
            scan = _preprocessed(kernel, arguments, [*folders, empty])
        except BuildError:
            raise error from None
        return dataclasses.replace(scan, missing_headers=error)


def _preprocessed(kernel: Path, flags: Sequence[str], folders: Sequence[Path]) -> KernelScan:
    # The output names the files that were read, so like a debug build it belongs to their location.
    inputs = Inputs(None, debug=True)
    recipe = ObjectRecipe(find_compiler(), Path(os.path.abspath(kernel)), flags, folders, inputs)
    output = (recipe.find() or recipe.make()).path.read_text(errors="replace")
    _, *pieces = _LINE_MARKER.split(output)
    marked = zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    own = [(name, text) for name, kind, text in marked if "3" not in kind]
    names = {re.sub(r"\\(.)", r"\1", name) for name, _ in own} - {str(DATA_TYPES_HEADER)}
    files = [Path(name) for name in sorted(names) if os.path.isfile(name)]
    code = "\n".join(line for _, text in own for line in text.splitlines() if line)
    return KernelScan(kernel, code, "\n".join(path.read_text(errors="replace") for path in files))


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
