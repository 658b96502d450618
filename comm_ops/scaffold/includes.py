"""Finds the folders of a checkout that an operator takes headers from."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_layout import find_as_installed, find_header, included_names
from comm_ops.build.sim_library import HOST_INCLUDES, KERNEL_INCLUDES
from comm_ops.build.source_hash import ASCENDC_FOLDERS, HEADER_SUFFIXES, source_files

_NOT_SOURCES = {"build", "build_out", "tests", "test", "examples", "third_party", "output"}


class Checkout:
    """The repository around an operator's folder."""

    def __init__(self, sources: Path) -> None:
        self.sources = sources

    def nearest_first(self, suffixes: tuple[str, ...]) -> list[Path]:
        def nearness(path: Path) -> tuple[int, bool]:
            return len(os.path.commonpath([path, self.sources])), "common" in path.parts

        fitting = (path for path in self._files if path.suffix in suffixes)
        return sorted(fitting, key=nearness, reverse=True)

    def include_dirs(self, given: Sequence[Path], shared: Sequence[Path] = ()) -> list[Path]:
        """`given`, and where the headers lie that neither the operator nor the simulator has."""
        host = HostFiles(self.sources)
        unused = host.graph_mode() if source_files(self.sources / "op_host", (".cpp",)) else []
        own = [self.sources / name for name in ASCENDC_FOLDERS]
        compiled = [path for folder in own for path in source_files(folder, (".cpp", ".cc"))]
        roots = [path for path in (*compiled, *shared) if path not in unused]
        found = list(given)
        # A new folder may hide a header of the simulator's with one that includes more.
        while True:
            count = len(found)
            self.headers_read_by(roots, found)
            if len(found) == count:
                return found

    def headers_read_by(self, roots: Sequence[Path], folders: list[Path]) -> list[Path]:
        """Adds to `folders` those that the headers are found in."""
        own = [self.sources / name for name in ASCENDC_FOLDERS]
        read = list(roots)
        for path in read:
            for name in included_names(path):
                header = find_header(name, [path.parent, *own, *folders])
                header = header or find_as_installed(name, path)
                if header is None and not find_header(name, [*HOST_INCLUDES, *KERNEL_INCLUDES]):
                    fitting = (each for each in self._headers if str(each).endswith(os.sep + name))
                    header = next(fitting, None)
                    folders += [Path(str(header).removesuffix(name))] if header else []
                if header and header not in read:
                    read.append(header)
        return read[len(roots) :]

    @functools.cached_property
    def _headers(self) -> list[Path]:
        return self.nearest_first(HEADER_SUFFIXES)

    @functools.cached_property
    def _files(self) -> list[Path]:
        parents = self.sources.parents
        tops = (up for up in parents if (up / "build.sh").exists() or (up / ".git").exists())
        files: list[Path] = []
        for folder, below, names in os.walk(next(tops, self.sources)):
            below[:] = sorted(n for n in below if n not in _NOT_SOURCES and not n.startswith("."))
            files += [Path(folder, name) for name in sorted(names)]
        return files
