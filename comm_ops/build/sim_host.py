"""Which of an operator's host files the simulator compiles, and how."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from comm_ops.build.compiler import BuildError
from comm_ops.build.sim_library import HOST_INCLUDES
from comm_ops.build.toolchain import Source
from comm_ops.errors import UsageError

_Result = TypeVar("_Result")

_FLAGS = ("-O0", "-fno-gnu-unique", "-fmax-errors=5")
# A shared file serves many operators. The linker drops the functions that this one does not reach,
# so what only they call need not be built.
_SHARED_FLAGS = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")
HOST_LINK_FLAGS = ("-Wl,--gc-sections",)

_FOR_GRAPHS = re.compile(
    r"\b(IMPL_OP(_INFERSHAPE|_CT|_PROTO)?|REG_OP|\w*INFER_FUNC_REG|REGISTER_(\w+_)?PASS)\s*\("
)
_FOR_ACLNN = re.compile(r"\b(OP_ADD|IMPL_OP_OPTILING|REGISTER_\w*TILING\w*)\s*\(|\.\s*Tiling")


@dataclass(frozen=True)
class HostFiles:
    source_dir: Path
    include_dirs: Sequence[Path] = ()
    shared_sources: Sequence[Path] = ()
    macros: Sequence[str] = ()

    def op_api(self) -> list[Path]:
        folders = (self.source_dir / "op_host" / "op_api", self.source_dir / "op_api")
        return [path for folder in folders for path in _cpp_files(folder)]

    def opdef_and_tiling(self) -> list[Path]:
        return [path for path in self._own() if not _serves_only_graphs(path)]

    def graph_mode(self) -> list[Path]:
        """Files that register only inference or graph functions, which aclnn never calls."""
        return [path for path in self._own() if _serves_only_graphs(path)]

    def source(self, path: Path, generated_headers: Sequence[Path] = ()) -> Source:
        own = [self.source_dir / "op_host", self.source_dir / "op_kernel"]
        flags = [*_FLAGS, *(f"-D{macro}" for macro in self.macros)]
        flags += _SHARED_FLAGS if path in self.shared_sources else ()
        return Source(path, flags, [*own, *generated_headers, *self.include_dirs, *HOST_INCLUDES])

    def link(self, build: Callable[[list[Source]], _Result]) -> _Result:
        """Gives `build` every source but those of op_api.

        Graph-mode files need much of CANN's graph engine, so they are added only if the link fails
        without them: an OpDef may name a function that one of them defines.
        """
        files = [*self.opdef_and_tiling(), *self.shared_sources]
        try:
            return build([self.source(path) for path in files])
        except BuildError as error:
            missing = undefined_symbols(error)
            helpful = [
                path for path in self.graph_mode() if any(defines(path, each) for each in missing)
            ]
            if not helpful:
                raise
        return build([self.source(path) for path in (*files, *helpful)])

    def _own(self) -> list[Path]:
        folder = self.source_dir / "op_host"
        files = sorted({*_cpp_files(folder)} - {*self.op_api()})
        if not files:
            raise UsageError(f"{folder} has no .cpp file: write the OpDef there")
        return files


def undefined_symbols(error: BuildError) -> list[str]:
    """Qualified names with no parameters, such as `shapes::Rows` or `vtable for Tiler`."""
    found = re.findall(r"undefined (?:reference to `|symbol: )([^(\['\n]+)", error.output)
    return list(dict.fromkeys(found))


def defines(path: Path, symbol: str) -> bool:
    """Whether the file's text looks as if it defines the symbol. Only the linker can be sure."""
    *scopes, name = symbol.rpartition(" ")[2].split("::")
    text = path.read_text(errors="replace")
    if not all(word in text for word in (*scopes, name)):
        return False
    name = re.escape(name)
    if " for " in symbol:
        return re.search(rf"\b{name}::~?\w+\s*\(", text) is not None
    function = rf"(?<![\w.>]){name}\s*\([^;{{}}]*\)[\s\w]*[{{:]"
    variable = rf"^\w[^;(){{}}\n]*\b{name}\s*[=\[{{;]"
    return re.search(f"{function}|{variable}", text, re.MULTILINE) is not None


def _cpp_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".cpp", ".cc"))


def _serves_only_graphs(path: Path) -> bool:
    text = path.read_text(errors="replace")
    return _FOR_GRAPHS.search(text) is not None and _FOR_ACLNN.search(text) is None
