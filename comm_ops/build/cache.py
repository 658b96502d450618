"""The build cache. Entries are named by what they are made from, and appear whole.

Each is checked before use, and made again if it is damaged. None names the cache's own place.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from comm_ops.build.cache_place import CACHE_FORMAT, CacheError, cache_root, writing_cache
from comm_ops.build.cache_records import (
    SEAL,
    make_room_for,
    read_record,
    record_bytes,
    replace_file,
    write_record,
)
from comm_ops.build.cache_space import count_new
from comm_ops.build.cache_users import hold, locked, remove, scratch_folder
from comm_ops.build.digests import content_of, digest, file_sha256

__all__ = [
    "CACHE_FORMAT",
    "CacheError",
    "cache_root",
    "cached_folder",
    "digest",
    "file_sha256",
    "generated_folder",
    "locked",
    "scratch_folder",
]

# Larger generated folders are sets of headers, of which a build reads few. Checking them whole
# would dominate a warm build, so it waits until a compiler is to search them.
_MOST_FILES_CHECKED_AT_ONCE = 200
_checked_later: dict[Path, Mapping[str, str]] = {}


def cached_folder(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`. If it is not intact, one caller fills a new one and the others wait."""
    folder = hold(kind, key)
    if not is_intact(folder):
        with locked(f"{kind}-{key}"):
            if not is_intact(folder):
                _publish(folder, fill, sealed=True)
    return folder


def is_intact(folder: Path) -> bool:
    """Whether an entry of `cached_folder` has all its files, as they were made."""
    seal = read_record(folder / SEAL)
    if seal is None or seal["key"] != folder.name:
        return False
    return all(_description(folder / name) == made for name, made in seal["files"].items())


def generated_folder(files: Mapping[str, str]) -> Path:
    """A folder holding these texts under these relative names: the home of generated sources."""
    folder = hold("generated", digest(sorted(files.items())))
    if len(files) > _MOST_FILES_CHECKED_AT_ONCE:
        _checked_later[folder] = files
        if folder.is_dir():
            return folder
    _write_generated(folder, files)
    return folder


def repair_generated(folders: Iterable[Path]) -> None:
    """Call it before a compiler searches these."""
    for folder in folders:
        if files := _checked_later.get(folder):
            _write_generated(folder, files)


def link_to(target: Path, link: Path, *, depth: int = 0) -> None:
    """For a `fill`, with `link` `depth` folders below the entry. It follows a copied cache."""
    root = cache_root()
    inside = target.is_relative_to(root)
    link.symlink_to(Path(*[".."] * (depth + 2), target.relative_to(root)) if inside else target)


def store_record(path: Path, value: object) -> None:
    write_record(path, value)
    count_new(path)


def _write_generated(folder: Path, files: Mapping[str, str]) -> None:
    def write(staging: Path) -> None:
        for name, text in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(_encoded(text))

    def damaged() -> list[str]:
        return [name for name, text in files.items() if not _holds(f"{folder}/{name}", text)]

    if folder.is_dir() and not damaged():
        return
    with locked(f"generated-{folder.name}"):
        if not folder.is_dir():
            _publish(folder, write, sealed=False)
        # In place, since a compiler may be reading the sound ones.
        for name in damaged():
            replace_file(folder / name, _encoded(files[name]))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _holds(path: str, text: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read() == _encoded(text)
    except OSError:
        return False


def _publish(folder: Path, fill: Callable[[Path], object], *, sealed: bool) -> None:
    # It lies as deep in the cache as an entry, so links to other entries work in it.
    with scratch_folder() as staging:
        with writing_cache(only_if_full=True):
            fill(staging)
        with writing_cache():
            if sealed:
                paths = (p for p in staging.rglob("*") if p.is_symlink() or not p.is_dir())
                files = {str(path.relative_to(staging)): _description(path) for path in paths}
                seal = record_bytes(SEAL, {"key": folder.name, "files": files})
                (staging / SEAL).write_bytes(seal)
            make_room_for(folder)
            remove(folder)
            staging.rename(folder)
    count_new(folder)


def _description(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    return f"{'program' if os.access(path, os.X_OK) else 'file'} {content_of(path)}"
