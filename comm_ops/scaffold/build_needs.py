"""Finds what an operator needs from the rest of its checkout, by reading and not by building."""

import dataclasses
import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.build.sim_header_aliases import host_aliases, kernel_aliases
from comm_ops.build.sim_host import HostFiles, host_files_in
from comm_ops.build.sim_kernel_choice import choose_kernel
from comm_ops.build.sim_library import HOST_INCLUDES, KERNEL_INCLUDES
from comm_ops.build.sim_op_api import choose_op_api
from comm_ops.build.sim_opdef import OpDef, read_opdef_alone
from comm_ops.build.sim_sources import OperatorSources
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError
from comm_ops.scaffold.build_files import BuildFiles
from comm_ops.scaffold.includes import Checkout, nearest_first

_LISTS = ("include_dirs", "shared_sources", "skipped_sources", "host_macros", "kernel_options")


@dataclass
class BuildNeeds:
    opdef: OpDef
    by_soc: dict[str, OperatorSources]
    """For each of our SoCs that the OpDef has, the usual one first."""
    problem: str = ""  # why the simulator will not build it


@dataclass
class NeedsFinder:
    checkout: Checkout
    build_files: BuildFiles

    def find(self, given: OperatorSources, jobs: int | None = None) -> BuildNeeds:
        """Only the OpDef is compiled."""
        opdef = read_opdef_alone(HostFiles(self._on_soc(given, None)), jobs)
        given = dataclasses.replace(given, op_type=opdef.op_type)
        socs = [soc for soc in SOCS if any(each.soc == soc for each in opdef.configs)]
        by_soc = {soc: self._on_soc(dataclasses.replace(given, soc=soc), opdef) for soc in socs}
        return BuildNeeds(opdef, by_soc)

    def with_include_dirs_of(self, sources: OperatorSources, files: list[Path]) -> OperatorSources:
        added: list[Path] = []
        self.checkout.headers_read_by(files, _host_folders(sources), added)
        return _extended(sources, include_dirs=added)

    def _on_soc(self, sources: OperatorSources, opdef: OpDef | None) -> OperatorSources:
        stated = self.build_files.of_operator(sources.folder, sources.op_type, sources.soc)
        stated.shared_sources += self._folders_of(stated.dependencies, sources)
        sources = _extended(sources, **{name: getattr(stated, name) for name in _LISTS})
        sources = dataclasses.replace(sources, kernel_file=stated.kernel_file)
        if opdef is None:
            return self.with_include_dirs_of(sources, HostFiles(sources).opdef_files())
        sources = self._with_host_needs(self._with_tiling(sources))
        return self._with_kernel_needs(sources, opdef)

    def _folders_of(self, dependencies: Sequence[str], sources: OperatorSources) -> list[Path]:
        top, folders = self.build_files.top, []
        for name in map(glob.escape, dict.fromkeys(dependencies)):
            patterns = [above + name for above in ("", "*/", "*/*/") if not name.startswith("/")]
            found = (path for each in patterns for path in top.glob(each) if path.is_dir())
            folders += nearest_first(found, sources.folder)[:1]
        hosts = [each / "op_host" if (each / "op_host").is_dir() else each for each in folders]
        return [each for each in hosts if host_files_in(each)]

    def _with_tiling(self, sources: OperatorSources) -> OperatorSources:
        """Its tiling may be registered in a folder that nothing of its own names."""
        if HostFiles(sources).tiling_file():
            return sources
        name = sources.op_type.encode()
        files = (path for path in self.checkout.files() if path.suffix in (".cpp", ".cc"))
        tilings = (path for path in files if "tiling" in path.name and name in path.read_bytes())
        for path in nearest_first(tilings, sources.folder):
            tried = _extended(sources, shared_sources=[_host_folder_of(path)])
            if HostFiles(tried).tiling_file():
                return tried
        return sources

    def _with_host_needs(self, sources: OperatorSources) -> OperatorSources:
        """A header from elsewhere brings its folder, since its functions are defined there."""
        while True:
            files = HostFiles(sources)
            entry = choose_op_api(files, f"aclnn{sources.op_type}").entry_file
            roots = [*files.required, *filter(None, [entry])]
            added: list[Path] = []
            while True:
                headers = self.checkout.headers_read_by(roots, _host_folders(sources), added)
                stems = {header.stem for header in headers}
                more = [path for path in files.spare if path.stem in stems and path not in roots]
                if not (more := [path for path in more if not files.is_optional(path)]):
                    break
                roots += more
            folders = (_host_folder_of(each) for each in headers if "op_kernel" not in each.parts)
            shared = [each for each in dict.fromkeys(folders) if self._has_host_files(each)]
            extended = _extended(sources, include_dirs=added, shared_sources=shared)
            if extended == sources:
                return sources
            sources = extended

    def _has_host_files(self, folder: Path) -> bool:
        return folder != self.checkout.top and bool(host_files_in(folder))

    def _with_kernel_needs(self, sources: OperatorSources, opdef: OpDef) -> OperatorSources:
        config = next(each for each in opdef.configs if each.soc == sources.soc)
        try:
            kernel = choose_kernel(sources, opdef, config)[0]
        except UsageError:
            # The build will say so.
            return sources
        added: list[Path] = []
        known = [*kernel.include_dirs, *KERNEL_INCLUDES, kernel_aliases()]
        self.checkout.headers_read_by([kernel.kernel], known, added)
        # A kernel is not given the include roots of the repository's host code.
        return dataclasses.replace(sources, include_dirs=[*sources.include_dirs, *added])


def _host_folders(sources: OperatorSources) -> list[Path]:
    own = [sources.folder / "op_host", sources.folder / "op_kernel", *sources.include_dirs]
    return [*own, *HOST_INCLUDES, *sources.repository.include_dirs, host_aliases()]


def _host_folder_of(file: Path) -> Path:
    """Where the sources that go with a header are: in its op_host/, its src/, or beside it."""
    for folder in file.parents:
        if folder.name == "op_host" and folder.parent.name not in ("inc", "include"):
            return folder
        if folder.name in ("inc", "include") and (folder.parent / "src").is_dir():
            return folder.parent / "src"
    return file.parent


def _extended(sources: OperatorSources, **more: Sequence[Any]) -> OperatorSources:
    """With those entries that neither it nor its repository has yet."""
    repository, folder = sources.repository, sources.folder
    had: dict[str, Sequence[Any]] = {
        "include_dirs": [folder / "op_host", folder / "op_kernel", *repository.include_dirs],
        "host_macros": [*repository.host_macros, *repository.macros],
        "kernel_options": repository.kernel_options,
    }
    covered = [folder, *sources.shared_sources, *repository.shared_sources]
    changes: dict[str, Any] = {}
    for name, entries in more.items():
        new = [each for each in entries if each not in had.get(name, ())]
        if name == "shared_sources":
            new = [each for each in new if not any(map(each.is_relative_to, covered))]
        changes[name] = list(dict.fromkeys((*getattr(sources, name), *new)))
    unchanged = all(changes[name] == list(getattr(sources, name)) for name in changes)
    return sources if unchanged else dataclasses.replace(sources, **changes)
