"""Names and hashes a build's input files so that the same sources elsewhere share its results."""

import os
from collections.abc import Iterable
from pathlib import Path

from comm_ops.build.cache import cache_root, digest, file_sha256

PACKAGE_DIR = Path(__file__).resolve().parent.parent


class Inputs:
    """One build's view of the files. Each is read once, however many sources include it."""

    def __init__(self, root: Path | None, *, debug: bool) -> None:
        # A debugger has to find the sources, so a debug build belongs to its location.
        movable = {} if debug else {"<native>": PACKAGE_DIR / "native", "<cache>": cache_root()}
        if root is not None and not debug:
            movable = {"<root>": Path(os.path.abspath(root)), **movable}
        self._folders = {label: str(folder) for label, folder in movable.items()}
        self._hashes: dict[str, str | None] = {}

    def portable(self, text: str | Path) -> str:
        """A path or flag with the movable folders replaced by labels."""
        text = str(text)
        for label, folder in self._folders.items():
            text = text.replace(folder + os.sep, label + os.sep)
            if text.endswith(folder):
                text = text.removesuffix(folder) + label
        return text

    def located(self, text: str) -> str:
        """The reverse of `portable`, for a message that a build elsewhere may have left."""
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
        return digest([(name, self._hash(name)) for name in names])

    def _hash(self, name: str) -> str | None:
        if name not in self._hashes:
            label, separator, rest = name.partition(os.sep)
            try:
                self._hashes[name] = file_sha256(self._folders.get(label, label) + separator + rest)
            except OSError:
                self._hashes[name] = None
        return self._hashes[name]

    def reread(self) -> "Inputs":
        fresh = Inputs(None, debug=True)
        fresh._folders = self._folders
        return fresh
