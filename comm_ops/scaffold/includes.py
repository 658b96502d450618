"""Finds the folders of a checkout that an operator takes headers from."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from comm_ops.build.sim_host import NOT_SOURCES
from comm_ops.build.sim_layout import find_as_installed, find_header, included_names

_SKIPPED = {*NOT_SOURCES, "third_party", "scripts"}


class Checkout:
    """The files under one folder. They are listed only once something is missing."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._included_names = functools.cache(included_names)

    def named(self, ending: str, near: Path) -> list[Path]:
        """The files whose path ends so, the nearest first."""
        paths = self._by_name.get(os.path.basename(ending), ())
        return nearest_first((Path(p) for p in paths if p.endswith(os.sep + ending)), near)

    def files(self) -> Iterator[Path]:
        return (Path(path) for paths in self._by_name.values() for path in paths)

    def headers_read_by(
        self, roots: Sequence[Path], known: Sequence[Path], added: list[Path]
    ) -> list[Path]:
        """Appends to `added` the folders of the headers that are in none of `known`."""
        read = dict.fromkeys(roots)
        pending = list(read)
        for path in pending:
            for name in self._included_names(path):
                header = find_header(name, [path.parent, *known, *added])
                header = header or find_as_installed(name, path)
                if header is None and (header := next(iter(self.named(name, path)), None)):
                    added.append(Path(str(header).removesuffix(name)))
                elif header is None:
                    header = self._above(name, path, added)
                if header and header not in read and header.is_relative_to(self.top):
                    read[header] = None
                    pending.append(header)
        return pending[len({*roots}) :]

    def _above(self, name: str, includer: Path, added: list[Path]) -> Path | None:
        """A name such as "../a/b.h" may start from a folder above its includer."""
        if name.startswith("../"):
            for folder in (up for up in includer.parents if up.is_relative_to(self.top)):
                if header := find_header(name, [folder]):
                    added.append(folder)
                    return header
        return None

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder, below, names in os.walk(self.top):
            below[:] = sorted(n for n in below if n not in _SKIPPED and not n.startswith("."))
            for name in names:
                found.setdefault(name, []).append(os.path.join(folder, name))
        return found


def nearest_first(paths: Iterable[Path], near: Path) -> list[Path]:
    def distance(path: Path) -> tuple[int, bool, bool, int]:
        shared = len(Path(os.path.commonpath([path, near])).parts)
        return -shared, "stub" in path.parts, "common" not in path.parts, len(path.parts)

    return sorted(paths, key=distance)
