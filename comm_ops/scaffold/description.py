"""Writes a project's repositories/<name>.toml. Later it only adds tables for new folders."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from comm_ops.build.sim_header_aliases import host_aliases
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_library import HOST_INCLUDES
from comm_ops.build.sim_sources import OperatorSources
from comm_ops.declaration.repository import (
    LISTS,
    REPOSITORY_FORMAT,
    Repository,
    description_file,
    parsed,
    read_repository,
    repository_in,
)
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically
from comm_ops.scaffold.build_needs import NeedsFinder

_SHARED_FOLDERS = ("common", "3rd")
_HEAD = """\
# What the operators of one checkout have in common. comm-ops adopt wrote it from the checkout's
# CMake files and includes, and keeps your changes. A [folders."..."] table adds to the settings of
# the operators in that folder. Paths start at `root`.
"""


class Description:
    def __init__(self, project: Path, root: Path) -> None:
        self._project, self.root = project, root
        self.name = _name_for(project, root)
        self.file = description_file(project, self.name)
        self._is_new = not self.file.exists()
        self._text = "" if self._is_new else self.file.read_text(encoding="utf-8-sig")
        self._saved = self._text
        self._looked_at: set[str] = set()

    def settings_for(self, folder: Path) -> Repository:
        return repository_in(self._text, self.file, os.path.relpath(folder, self.root))

    def cover(self, folder: Path, finder: NeedsFinder) -> None:
        """Describes the folders from the root down to an operator's, if they are not yet."""
        if not self._text:
            inside = self.root.is_relative_to(self._project)
            root = os.path.relpath(self.root, self.file.parent) if inside else str(self.root)
            self._text = _HEAD + tomlkit.dumps({"format": REPOSITORY_FORMAT, "root": root})
            self._text += self._lists(self.root, finder)
        document = parsed(self._text)
        described = {*document.get("folders", {}), *(["."] if {*LISTS} & {*document} else [])}
        top = finder.build_files.top
        for each in reversed([up for up in (folder, *folder.parents) if up.is_relative_to(top)]):
            key = each.relative_to(self.root).as_posix()
            if key not in described and (each != folder or each == top):
                self._add_table(key, finder)

    def _add_table(self, key: str, finder: NeedsFinder) -> None:
        if key not in self._looked_at and (lists := self._lists(self.root / key, finder)):
            self._text += f"\n[folders.{tomlkit.string(key).as_string()}]\n{lists}"
        self._looked_at.add(key)

    def save(self) -> str:
        """Says what became of the file."""
        if self._text == self._saved:
            return "kept"
        try:
            write_atomically(self.file, self._text)
        except OSError as error:
            raise UsageError(f"cannot write {self.file}: {error.strerror}") from None
        return "written" if self._is_new else "extended"

    def _lists(self, folder: Path, finder: NeedsFinder) -> str:
        lists: dict[str, list] = {key: [] for key in LISTS}
        if folder == finder.build_files.top:
            first, *others = (finder.build_files.of_project(soc) for soc in SOCS)
            for key in ("include_dirs", "host_macros", "kernel_options"):
                entries = dict.fromkeys(getattr(first, key))
                lists[key] = [e for e in entries if all(e in getattr(each, key) for each in others)]
        if folder.is_relative_to(finder.build_files.top):
            shared = [folder / name for name in _SHARED_FOLDERS]
            files = HostFiles(OperatorSources(folder / "op", shared_sources=shared))
            used = [path for path in files.searched if not files.is_optional(path)]
            lists["shared_sources"] = [e for e in shared if any(e in p.parents for p in used)]
            known = [*HOST_INCLUDES, *self.settings_for(folder).include_dirs, host_aliases()]
            finder.checkout.headers_read_by(used, known, lists["include_dirs"])
        return "".join(self._lines(lists))

    def _lines(self, lists: dict[str, list]) -> Iterator[str]:
        for key, entries in lists.items():
            texts = [os.path.relpath(e, self.root) if isinstance(e, Path) else e for e in entries]
            if texts:
                array = tomlkit.item(texts).multiline(len(texts) > 1)
                yield f"{key} = {array.as_string()}\n"


def _name_for(project: Path, root: Path) -> str:
    """That of the project's description of this checkout, or else a free one."""
    wanted = re.sub(r"[^\w.-]+", "-", root.name).strip(".-") or "checkout"
    existing = sorted(path.stem for path in description_file(project, "*").parent.glob("*.toml"))
    for name in existing:
        # Another checkout's broken file is not in the way.
        with contextlib.suppress(*([] if name == wanted else [UsageError])):
            if read_repository(project, name).root == root:
                return name
    numbered = (f"{wanted}-{number}" for number in range(2, len(existing) + 3))
    return next(name for name in (wanted, *numbered) if name not in existing)
