"""`new --from`: drafts one operator, whose op.py says all that its build needs."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cache import CacheError
from comm_ops.build.compiler import BuildError
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_host import HOST_LINK_FLAGS, HostFiles
from comm_ops.build.sim_library import simulator_library
from comm_ops.build.sim_link import HostLinker, undefined_symbols
from comm_ops.build.sim_op_api import choose_op_api
from comm_ops.build.sim_opdef import OpDef
from comm_ops.build.sim_sources import OperatorSources, checkout_top
from comm_ops.build.toolchain import Target
from comm_ops.errors import UsageError
from comm_ops.scaffold.build_files import BuildFiles, cmake_project_of
from comm_ops.scaffold.build_needs import BuildNeeds, NeedsFinder
from comm_ops.scaffold.includes import Checkout


def find_needs_alone(given: OperatorSources) -> BuildNeeds:
    """Unlike `adopt`, this links the host code on trial, to list the shared files one by one."""
    folder, top = given.folder, checkout_top(given.folder)
    finder = NeedsFinder(Checkout(top), BuildFiles(cmake_project_of(folder, top) or folder, top))
    macros = finder.build_files.of_project(given.soc).host_macros
    needs = finder.find(dataclasses.replace(given, host_macros=list(dict.fromkeys(macros))))
    if needs.by_soc and (folder / "op_kernel").is_dir():
        usual = next(iter(needs.by_soc.values()))
        trial = _TrialLink(finder, usual, needs.opdef)
        try:
            trial.run()
        except CacheError:
            raise
        except UsageError as error:
            needs.problem = error.summary if isinstance(error, BuildError) else str(error)
        for soc, sources in needs.by_soc.items():
            kept = sources.shared_sources if needs.problem or trial.has_traps else ()
            needs.by_soc[soc] = dataclasses.replace(
                sources,
                include_dirs=list(dict.fromkeys((*sources.include_dirs, *trial.include_dirs))),
                shared_sources=[*trial.shared_files, *kept],
            )
    return needs


class _TrialLink:
    def __init__(self, finder: NeedsFinder, sources: OperatorSources, opdef: OpDef) -> None:
        self._finder, self._sources, self._opdef = finder, sources, opdef
        self.shared_files: list[Path] = []
        self.has_traps = False

    @property
    def include_dirs(self) -> Sequence[Path]:
        return self._sources.include_dirs

    def run(self) -> None:
        folder, top = self._sources.folder, self._finder.checkout.top
        around = [up for up in folder.parents if up.is_relative_to(top)]
        while True:
            linker = HostLinker(HostFiles(self._sources))
            try:
                return self._link(linker)
            except BuildError as error:
                broken = [each.path for each in linker.broken]
                wider = self._finder.with_include_dirs_of(self._sources, broken)
                if wider == self._sources and linker.undefined and around:
                    shared = [*wider.shared_sources, around.pop(0)]
                    wider = dataclasses.replace(wider, shared_sources=shared)
                if wider != self._sources:
                    self._sources = wider
                elif undefined_symbols(error.output) and linker.undefined:
                    raise UsageError(
                        f"its host code needs {linker.undefined[0]}, but no file in the checkout "
                        "defines it"
                    ) from None
                else:
                    raise

    def _link(self, linker: HostLinker) -> None:
        files, opdef = linker.files, self._opdef
        op_api = choose_op_api(files, f"aclnn{opdef.op_type}")
        sources = [files.source(path) for path in files.required]
        if op_api.entry_file:
            config = next(each for each in opdef.configs if each.soc == self._sources.soc)
            entry = AclnnEntry(opdef, config, inner=True)
            linker.generated_headers = [op_api.inner_headers(entry, opdef.op_type)]
            sources.append(files.source(op_api.entry_file, linker.generated_headers))
        # The real build generates these two.
        inner = (f"aclnnInner{opdef.op_type}{stage}" for stage in ("", "GetWorkspaceSize"))
        flags = ["-Wl,--no-undefined", *(f"-Wl,--defsym={name}=0" for name in inner)]
        libraries = [simulator_library(), runtime_library()]
        flags += HOST_LINK_FLAGS
        try:
            linker.link(
                Target("host.so", sources, libraries=libraries, link_flags=flags, warnings=False)
            )
        finally:
            taken = (*files.required, *linker.added)
            self.shared_files = [p for p in taken if not p.is_relative_to(self._sources.folder)]
            self.has_traps = bool(linker.traps)
