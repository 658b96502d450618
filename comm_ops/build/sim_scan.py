"""Finds what CANN's build reads from a kernel's source: keys, task types and tiling structures.

The kernel is preprocessed against empty copies of the simulator's headers. That takes a few
milliseconds, honours the operator's own #if and #define, and leaves the macros we look for intact.
"""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache import CacheError, generated_folder
from comm_ops.build.compiler import BuildError, find_compiler
from comm_ops.build.dialect.launches import TASK_TYPE_OF_QUALIFIER
from comm_ops.build.dialect.rules import needs_rewrite
from comm_ops.build.inputs import Inputs
from comm_ops.build.missing_headers import NOT_FOUND, header_folder
from comm_ops.build.objects import ObjectRecipe
from comm_ops.build.sim_header_aliases import kernel_alias_names
from comm_ops.build.sim_library import KERNEL_INCLUDES, SIM_DIR
from comm_ops.errors import UsageError

DATA_TYPES_HEADER = SIM_DIR / "tiling_include" / "comm_ops_kernel" / "data_types.h"
_CONSTANTS = (DATA_TYPES_HEADER, DATA_TYPES_HEADER.with_name("template_constants.h"))
_KEY_MARK = "comm_ops_scanned_key"
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"((?: \d)*)$', re.MULTILINE)
_TASK_TYPES = ("AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2")
# They are for older chips, and CANN passes over them on ours.
_IGNORED_TASK_TYPES = ("AICORE", "VECTORCORE", "MIX_AICORE", "MIX_VECTOR_CORE")
_CORE_KIND_MACRO = re.compile(r"__DAV_(C\d+_)?(CUBE|VEC)__|SPLIT_CORE_(CUBE|VEC)")
_CORE_KIND_TEST = r"ASCEND_IS_(?:NOT_)?AI[CV]\b"


@dataclass(frozen=True)
class KernelScan:
    kernel: Path
    code: str  # preprocessed, without system headers
    source: str  # the kernel and the operator's own headers, as written
    files: tuple[Path, ...] = ()  # those of `source`
    system_headers: tuple[str, ...] = ()  # such as "cmath"
    missing_headers: BuildError | None = None
    _calls: dict[str, list[list[str]]] = field(default_factory=dict, compare=False, init=False)

    def joined_with(self, other: "KernelScan") -> "KernelScan":
        """CANN reads the code of both kinds of core, one after the other."""
        if other.code == self.code:
            return self
        files = tuple(sorted({*self.files, *other.files}))
        headers = tuple(dict.fromkeys(self.system_headers + other.system_headers))
        code = f"{self.code}\n{other.code}"
        missing = self.missing_headers or other.missing_headers
        return KernelScan(self.kernel, code, _text_of(files), files, headers, missing)

    @contextmanager
    def blaming_missing_headers(self) -> Iterator[None]:
        """What the kernel seems to lack may be in a header that was not found."""
        try:
            yield
        except CacheError:
            raise
        except UsageError:
            if self.missing_headers:
                raise self.missing_headers from None
            raise

    def calls(self, macro: str) -> list[list[str]]:
        if macro not in self._calls:
            self._calls[macro] = macro_calls(self.code, macro)
        return self._calls[macro]

    def tiling_keys(self) -> list[int]:
        words = [call[0] for call in self.calls(f"{_KEY_MARK} ==")]
        words += [word for call in self.calls("TILING_KEY_LIST") for word in call]
        return list(dict.fromkeys(self.integer(word, "TILING_KEY_IS") for word in words)) or [0]

    def is_template(self) -> bool:
        return bool(self.calls("ASCENDC_TPL_ARGS_DECL"))

    def has_code_hidden_by_key(self) -> bool:
        """Whether some #if tests the key, so that each key may have code that the scan missed."""
        return re.search(r"#[ \t]*(el)?if(.|\\\n)*\bTILING_KEY_", self.source) is not None

    def needs_constant_key(self) -> bool:
        """False if the key is tested only by plain `if` statements, and named in strings."""
        if self.has_code_hidden_by_key():
            return True
        for use in re.finditer(rf"{_KEY_MARK}|TILING_KEY_(VAR|LIST)\b", self.code):
            start = max(self.code.rfind(end, 0, use.start()) for end in ";{}") + 1
            statement = self.code[start : use.start()]
            in_string = statement.count('"') % 2 == 1
            if not in_string and not re.fullmatch(r"[\s(]*|\s*(else\s+)?if\s*\([^<]*", statement):
                return True
        return False

    @functools.cached_property
    def needs_rewrite(self) -> bool:
        return needs_rewrite(self.code)

    def differs_by_core_macro(self) -> bool:
        return _CORE_KIND_MACRO.search(self.source) is not None

    @functools.cached_property
    def tells_cores_apart(self) -> bool:
        named = any(name in self.source for name in ("ASCEND_IS_", "g_coreType"))
        return named or self.differs_by_core_macro()

    def tests_core_kind_as_a_value(self) -> bool:
        """On a chip, ASCEND_IS_AIV can only follow `if`. CANN's CPU debugger takes it anywhere."""
        uses = re.findall(_CORE_KIND_TEST, self.code)
        return len(uses) > len(re.findall(rf"if\s+{_CORE_KIND_TEST}", self.code))

    def uses(self, *names: str) -> bool:
        present = (name for name in names if name in self.code)
        return any(re.search(rf"{name}\b(?<!\w{name})", self.code) for name in present)

    def lacks_type(self, name: str) -> bool:
        return self.uses(name) and not self.defines_type(name)

    def defines_type(self, name: str) -> bool:
        return name in self.code and re.search(type_definition(name), self.code) is not None

    def task_type(self, key: int) -> str:
        """As in CANN, the last of several settings counts."""
        texts = [call[0] for call in self.calls("KERNEL_TASK_TYPE_DEFAULT")]
        for call in self.calls("KERNEL_TASK_TYPE"):
            texts += call[-1:] if self.integer(call[0], "KERNEL_TASK_TYPE") == key else []
        chosen = [name for name in map(self.checked_task_type, texts) if name]
        return chosen[-1] if chosen else f"KERNEL_TYPE_{self._inferred_task_type}"

    def checked_task_type(self, text: str) -> str | None:
        name = text.rpartition("::")[2]
        if name.removeprefix("KERNEL_TYPE_") in _IGNORED_TASK_TYPES:
            return None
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

    def entries(self, name: str) -> list[list[str]]:
        """The parameters of each declaration of the kernel function."""
        heads = re.finditer(rf"__global__\b[^{{}};]*?(?=\b{re.escape(name)}\s*\()", self.code)
        return [macro_calls(self.code[head.end() :], name)[0] for head in heads]

    @functools.cached_property
    def _inferred_task_type(self) -> str:
        """CANN goes by the instructions that a kernel compiles to; we go by the APIs it names."""
        uses = self.uses
        heads = "".join("".join(re.findall(r"__global__[^{};]*", self.code)).split())
        for qualifier, task_type in TASK_TYPE_OF_QUALIFIER.items():
            if qualifier in heads:
                return task_type
        synchronises = uses("SyncAll", "CrossCoreSetFlag")
        # A test of the core's kind is no cube instruction. Flags between the kinds need both.
        has_cube = uses("MatmulImpl", "REGIST_MATMUL_OBJ", "REGIST_CUBE_OBJ", "Mmad")
        if not has_cube and not (uses("ASCEND_IS_AIC") and uses("CrossCoreSetFlag")):
            return "MIX_AIV_1_0" if synchronises else "AIV_ONLY"
        has_vector = uses("REGIST_MATMUL_OBJ", "REGIST_CUBE_OBJ", "VECIN", "VECOUT", "VECCALC")
        has_vector = has_vector or uses("ASCEND_IS_AIC", "ASCEND_IS_AIV", "g_coreType")
        if not has_vector or re.search(r"#\s*define\s+ASCENDC_CUBE_ONLY", self.source):
            return "MIX_AIC_1_0" if synchronises else "AIC_ONLY"
        return "MIX_AIC_1_2"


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
    arguments = ["-E", "-w", "-std=c++17", *flags, "-DTILING_KEY_VAR=TILING_KEY_VAR"]
    for path in (*_CONSTANTS, *include_first):
        arguments += ["-include", os.path.abspath(path)]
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
    marked = list(zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True))
    own = [(name, text) for name, kind, text in marked if "3" not in kind]
    paths = {Path(re.sub(r"\\(.)", r"\1", name)) for name in {name for name, _ in own}}
    files = tuple(path for path in sorted(paths - {*_CONSTANTS}) if path.is_file())
    code = "\n".join(line for _, text in own for line in text.splitlines() if line)
    source = _text_of(files)
    steps = itertools.pairwise(marked)
    entered = {name for (_, old, _), (name, new, _) in steps if "3" in new and "3" not in old}
    entered -= {name for name, _ in own}
    included = dict.fromkeys(re.findall(r'#\s*include\s*[<"](.+?)[>"]', source))
    headers = tuple(name for name in included if any(each.endswith(f"/{name}") for each in entered))
    return KernelScan(kernel, code, source, files, headers)


def _text_of(files: Sequence[Path]) -> str:
    return "\n".join(path.read_text(errors="replace") for path in files)


def macro_calls(code: str, macro: str) -> list[list[str]]:
    """The arguments of each use of `macro`, split as the preprocessor would."""
    calls = []
    # A pattern that starts with plain text is a hundred times quicker than one with \b.
    for start in re.finditer(rf"{macro}(?<!\w{macro})\s*\(", code):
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
    own = [str(path.relative_to(top)) for top in KERNEL_INCLUDES for path in top.rglob("*.h")]
    return [*own, *kernel_alias_names()]


def _empty_headers() -> Path:
    return generated_folder(dict.fromkeys(_header_names(), ""))
