"""Copies a folder."""

import shutil
from pathlib import Path


def copy_tree(origin: Path, destination: Path) -> None:
    """Links stay links. Unlike shutil.copytree, it lets a full disk show as such."""
    destination.mkdir()
    for path in sorted(origin.rglob("*")):
        copy = destination / path.relative_to(origin)
        if path.is_dir() and not path.is_symlink():
            copy.mkdir()
        else:
            shutil.copy(path, copy, follow_symlinks=False)
