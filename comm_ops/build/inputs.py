"""Names and hashes a build's input files so that the same sources elsewhere share its results."""

import copy
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from comm_ops.build.cache import cache_root, digest
from comm_ops.build.digests import content_of
from comm_ops.build.installed_files import InstalledFiles

PACKAGE_DIR = Path(__file__).resolve().parent.parent
# A path in any other flag, such as a macro's value, may end up in the code.
_PATH_FLAG = re.compile(r"-I|-include|")


class Inputs:
    """One build's view of the files. Each is read once, however many sources include it."""

    def __init__(self, root: Path | None, *, debug: bool) -> None:
        # A debugger has to find the sources, so a debug build belongs to its location.
        movable = {} if debug else {"<native>": PACKAGE_DIR / "native", "<cache>": cache_root()}
        if root is not None and not debug:
            movable = {"<root>": Path(os.path.abspath(root)), **movable}
        self._folders = {label: str(folder) for label, folder in movable.items()}
        self._forget()

    def portable(self, word: str | Path) -> str:
        """A path or flag with its movable folder replaced by a label."""
        word = str(word)
        start = 0 if word.startswith(os.sep) else len(_PATH_FLAG.findall(word)[0])
        for label, folder in self._folders.items():
            end = start + len(folder)
            if word.startswith(folder, start) and word[end : end + 1] in ("", os.sep):
                return word[:start] + label + word[end:]
        return word

    def path_of(self, name: str) -> str:
        """The reverse of `portable`."""
        label, separator, rest = name.partition(os.sep)
        return self._folders.get(label, label) + separator + rest

    def portable_message(self, text: str) -> str:
        for label, folder in self._folders.items():
            text = text.replace(folder + os.sep, label + os.sep)
        return text

    def located(self, text: str) -> str:
        """The reverse of `portable_message`, for one that a build elsewhere may have left."""
        for label, folder in self._folders.items():
            text = text.replace(label + os.sep, folder + os.sep)
        return text

    def prefix_map_flags(self) -> list[str]:
        """Keeps the movable folders out of __FILE__ and the debug information."""
        shown = {"<root>": ".", "<native>": "comm_ops/native", "<cache>": "cache"}
        # The compiler tries the last flag first.
        return [
            f"-ffile-prefix-map={folder}/={shown[label]}/"
            for label, folder in reversed(self._folders.items())
        ]

    def state(self, names: Iterable[str]) -> str:
        """A digest of the content, or absence, of files given by their portable names."""
        return digest([(name, self.content(name)) for name in names])

    def content(self, name: str) -> str | None:
        if name not in self._contents:
            self._contents[name] = content_of(self.path_of(name))
        return self._contents[name]

    def present(self, folders: Sequence[str], names: Mapping[str, Sequence[str]]) -> list[str]:
        """The files that any of `folders` has under any of `names`, as `grouped` gives them."""
        found: list[str] = []
        for folder in folders:
            listed = self._listing(folder)
            for first in names if listed is None else sorted(names.keys() & listed):
                paths = (f"{folder}/{name}" for name in names[first])
                found += filter(self._is_file, paths)
        return found

    def reread(self) -> "Inputs":
        fresh = copy.copy(self)
        fresh._forget()
        return fresh

    def _forget(self) -> None:
        self.installed = InstalledFiles()
        self._contents: dict[str, str | None] = {}
        self._listings: dict[str, set[str] | None] = {}
        self._files: dict[str, bool] = {}

    def _listing(self, folder: str) -> set[str] | None:
        """None if it may have files that it does not show."""
        if folder not in self._listings:
            try:
                names = os.listdir(self.path_of(folder))
                self._listings[folder] = {".", "..", *map(str.lower, names)}
            except OSError as error:
                self._listings[folder] = None if isinstance(error, PermissionError) else set()
        return self._listings[folder]

    def _is_file(self, name: str) -> bool:
        if name not in self._files:
            self._files[name] = bool(self._contents.get(name)) or os.path.isfile(self.path_of(name))
        return self._files[name]


def grouped(names: Iterable[str]) -> dict[str, list[str]]:
    """By first part, so that one listing of a folder rules most out. Some disks ignore case."""
    groups: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        groups.setdefault(name.partition("/")[0].lower(), []).append(name)
    return groups
