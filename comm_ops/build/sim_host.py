"""Which of an operator's host files the simulator compiles, and how. It goes by their text."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.sim_header_aliases import host_aliases
from comm_ops.build.sim_library import HOST_INCLUDES, HOST_STANDARD_HEADERS
from comm_ops.build.sim_sources import OperatorSources, code_of
from comm_ops.build.toolchain import Source
from comm_ops.declaration.cann_versions import NO_ASCEND950, simulated_version
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError

_FLAGS = ("-O0", "-fno-gnu-unique")
# The linker drops the functions that the operator does not reach, so what only they call need not
# be built.
_DROP_UNUSED = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")
HOST_LINK_FLAGS = ("-Wl,--gc-sections",)

NOT_SOURCES = ("build", "build_out", "output", "docs", "examples", "test", "tests")
_NOT_HOST_CODE = (*NOT_SOURCES, "op_kernel", "op_kernel_aicpu", "op_graph", "framework")
_FOR_GRAPHS = re.compile(
    r"\b(IMPL_OP(_INFERSHAPE|_CT|_PROTO)?|REG_OP|\w*INFER_FUNC_REG|REGISTER_(\w+_)?PASS)\s*\("
)
_NAMED_FOR_GRAPHS = re.compile(
    r"(^|_)(infer_?shape|infer|proto|fallback|aicpu|plugin|gen_task)(_|$)"
)
_FOR_ACLNN = re.compile(r"\b(OP_ADD|IMPL_OP_OPTILING|REGISTER_\w*TILING\w*)\s*\(|\.\s*Tiling")
_OP_ADD = re.compile(r"\bOP_ADD\s*\(\s*(\w+)\s*[,)]")
# The words by which CANN's repositories mark a file or folder as one architecture's.
_CHIP_WORDS = {
    2201: r"arch22|arch32",
    3510: r"arch35|regbase|simt|ccu|a5|(ascend)?(950|910_95)",
    None: r"arch\d\d|(ascend)?310[pb]?|kirin\w*",
}


@dataclass(frozen=True)
class HostFiles:
    sources: OperatorSources

    @functools.cached_property
    def required(self) -> list[Path]:
        """The files of its OpDef and tiling. The linker decides which of `spare` they need."""
        usual = [path for path in self._own if not self.is_optional(path)]
        if self.sources.op_type in self.op_types and len(self.op_types) > 1:
            usual = [path for path in usual if self._registers(path)]
        chosen = self._without_replaced(usual)
        chosen += [path for path in self._listed if path not in chosen]
        has_tiling = any(map(self._registers_tiling, chosen))
        registering = [p for p in self.searched if self._registers(p) and not self._is_namesakes(p)]
        for path in registering:
            if not self.is_optional(path) and not (has_tiling and self._registers_tiling(path)):
                chosen.append(path)
        if not any(map(self._registers_tiling, chosen)):
            # A file that is named after one chip may register the tiling of all.
            others = (path for path in (*self._own, *registering) if path not in chosen)
            chosen += [path for path in others if self._registers_tiling(path)][:1]
        return chosen

    @functools.cached_property
    def spare(self) -> list[Path]:
        """The other host files that it may call, the nearest first."""
        every = dict.fromkeys((*self._own, *self.op_api, *self.searched))
        return [path for path in every if path not in self.required]

    @functools.cached_property
    def op_api(self) -> list[Path]:
        folders = (self.sources.folder / "op_host" / "op_api", self.sources.folder / "op_api")
        return [path for folder in folders for path in host_files_in(folder)]

    @functools.cached_property
    def op_types(self) -> list[str]:
        """Those that the folder's files name in OP_ADD."""
        return op_types_in([path for path in self._own if not self._is_for_other_chip(path)])

    def opdef_files(self) -> list[Path]:
        """The fewest files that give the OpDef."""
        wanted = self.sources.op_type
        types = {path: op_types_in([path]) for path in self.required}
        naming = [
            path for path, found in types.items() if wanted in found or (found and not wanted)
        ]
        # A macro of the repository may hide the OP_ADD.
        return naming or [path for path in self.required if is_named_as_opdef(path)]

    def tiling_file(self) -> Path | None:
        return next(filter(self._registers_tiling, self.required), None)

    def is_optional(self, path: Path) -> bool:
        """Whether the file is for graph mode or another chip, so that no call should reach it."""
        if any(map(path.is_relative_to, self.sources.skipped_sources)):
            return True
        text = self._text(path)
        for_graphs = _NAMED_FOR_GRAPHS.search(self._marks(path)[-1]) or _FOR_GRAPHS.search(text)
        return self._is_for_other_chip(path) or bool(for_graphs and not _FOR_ACLNN.search(text))

    def source(self, path: Path, generated_headers: Sequence[Path] = ()) -> Source:
        """A file that other operators share gets nothing of this one, so one object serves all."""
        sources, repository = self.sources, self.sources.repository
        macros = [*repository.macros, *repository.host_macros, *self._release_macros]
        own = [sources.folder / "op_host", sources.folder / "op_kernel", *generated_headers]
        if path.is_relative_to(sources.folder) or path in sources.shared_sources:
            folders = [*own, *sources.include_dirs]
        else:
            folders = [up for up in path.parents if up.name == "op_host"][:1]
        if path.is_relative_to(sources.folder) or not self._is_the_repositorys(path):
            macros += [*sources.macros, *sources.host_macros]
            folders += [each for each in sources.include_dirs if each not in folders]
        flags = [*_FLAGS, *(f"-D{macro}" for macro in macros)]
        flags += () if path in self.op_api else _DROP_UNUSED
        flags += [f"-include{header}" for header in sources.own_api.for_host_code]
        folders += sources.own_api.include_dirs
        # As in the repositories' own builds, their include roots come after CANN's.
        folders += [*HOST_INCLUDES, *repository.include_dirs, host_aliases()]
        return Source(path, flags, folders, HOST_STANDARD_HEADERS)

    @functools.cached_property
    def _release_macros(self) -> list[str]:
        has_950 = self.sources.soc == "ascend950" or simulated_version().knows_chip("ascend950")
        return [] if has_950 else [NO_ASCEND950]

    @functools.cached_property
    def _own(self) -> list[Path]:
        folder = self.sources.folder / "op_host"
        files = [path for path in host_files_in(folder) if path not in self.op_api]
        if not files:
            raise UsageError(f"{folder} has no .cpp file: write the OpDef there")
        return files

    @functools.cached_property
    def _listed(self) -> list[Path]:
        shared = (*self.sources.shared_sources, *self.sources.repository.shared_sources)
        return [path for path in dict.fromkeys(shared) if not path.is_dir()]

    @functools.cached_property
    def searched(self) -> list[Path]:
        """The files in its folders of shared sources."""
        folders = [*self.sources.shared_sources, *self.sources.repository.shared_sources]
        found = dict.fromkeys(path for folder in folders for path in host_files_in(folder))
        # A repository may keep stand-ins for the day when the real file is not built.
        own = f"{self.sources.folder}{os.sep}"
        others = (path for path in found if not str(path).startswith(own))
        return sorted((path for path in others if path not in self._listed), key=self._is_stub)

    @functools.cached_property
    def _texts(self) -> dict[Path, str]:
        return {}

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = path.read_text(errors="replace")
        return self._texts[path]

    def _is_namesakes(self, path: Path) -> bool:
        """Whether the file belongs to another operator of the same type."""
        hosts = [up for up in path.parents if up.name == "op_host"][:1]
        return any(self.sources.op_type in op_types_in(host_files_in(each)) for each in hosts)

    def _is_stub(self, path: Path) -> bool:
        return "stub" in self._marks(path)

    def _is_the_repositorys(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.sources.repository.shared_sources))

    def _marks(self, path: Path) -> list[str]:
        """The parts of its path that may say what a file is for: not the operator's own name."""
        folder = self.sources.folder
        pairs = enumerate(zip(path.parts, folder.parts, strict=False))
        shared = next((i for i, (ours, its) in pairs if ours != its), len(folder.parts))
        parts = (*path.parts[shared:-1], path.stem)
        return [part.replace(folder.name, "").lower() for part in parts]

    def _chip_of(self, path: Path) -> int | None:
        """The architecture that a file is marked for: 0 for none, None for one that we lack."""
        marks = "_".join(self._marks(path))
        marked = (a for a, words in _CHIP_WORDS.items() if re.search(f"(^|_)({words})(_|$)", marks))
        return next(marked, 0)

    def _is_for_other_chip(self, path: Path) -> bool:
        return self._chip_of(path) not in (0, SOCS[self.sources.soc].npu_arch)

    def _without_replaced(self, files: list[Path]) -> list[Path]:
        """Where this chip has an OpDef or tiling of its own, the general one is left out."""
        for registers in (lambda path: bool(op_types_in([path])), self._registers_tiling):
            if any(self._chip_of(path) and registers(path) for path in files):
                files = [path for path in files if self._chip_of(path) or not registers(path)]
        return files

    def _registers(self, path: Path) -> bool:
        """Whether a macro in it takes the operator's type first, as all that register do."""
        pattern = r'\b(?:OP_ADD|\w*REG\w*|\w*TILING\w*|IMPL_OP)\s*\(\s*"?{}(_\d+)?"?\s*[,)]'
        return self._mentions(path, pattern)

    def _registers_tiling(self, path: Path) -> bool:
        if "SetTiling" in self._text(path) and self._mentions(path, r"\bOP_ADD\s*\(\s*{}\b"):
            return True
        return self._mentions(path, r"\bIMPL_OP\w*\s*\(\s*{}\s*\)[^;]*\.\s*Tiling\s*\(")

    def _mentions(self, path: Path, pattern: str) -> bool:
        op_type = self.sources.op_type
        if not op_type or op_type not in self._text(path):
            return False
        wanted = re.compile(pattern.format(re.escape(op_type)))
        return bool(wanted.search(self._text(path)) and wanted.search(code_of(path)))


def host_files_in(folder: Path) -> list[Path]:
    files = []
    for parent, below, names in os.walk(folder):
        below[:] = [name for name in below if name not in _NOT_HOST_CODE and name[0] != "."]
        files += [Path(parent, name) for name in names if name.endswith((".cpp", ".cc"))]
    return sorted(path for path in files if path.is_file())


def op_types_in(files: Sequence[Path]) -> list[str]:
    naming = (path for path in files if b"OP_ADD" in path.read_bytes())
    return list(dict.fromkeys(name for path in naming for name in _OP_ADD.findall(code_of(path))))


def is_named_as_opdef(path: Path) -> bool:
    return path.stem.endswith("_def")
