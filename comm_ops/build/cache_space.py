"""What the cache holds, and making it smaller. Only files that comm-ops made are touched."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache_place import cache_root, size_limit, writing_cache
from comm_ops.build.cache_records import SEAL, read_record, write_record
from comm_ops.build.cache_users import GATE, LOCK_NAME, children, entries_in_use, locked, remove
from comm_ops.build.digests import digest

LOCAL_BUILDS = "vendors"  # nothing can remake these notes, so only `clean` removes them
_KINDS = ("binaries", "cann", "generated", "links", "objects", "opdef", LOCAL_BUILDS)
_NEWER_KINDS = ("hashes", "listings")
_KEY = re.compile(r"[0-9a-f]{24}(\.json)?")
_USAGE = "usage"
# Going well below the limit keeps the search for old entries rare.
_SHARE_KEPT = 0.8
# Builds wait while entries are removed.
_REMOVED_AT_ONCE = 64


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used_at: int

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


def earlier_root() -> Path:
    """That of the first format, which is counted and cleaned but not read."""
    return cache_root().with_name("v1")


def entries() -> list[Entry]:
    paths = [
        path
        for folder in children(cache_root(), re.compile(r"[\w-]+"))
        for path in children(folder, _KEY)
        if folder.name in (*_KINDS, *_NEWER_KINDS) or os.path.exists(path / SEAL)
    ]
    return list(_measured(paths))


def earlier_entries() -> list[Entry]:
    root = earlier_root()
    paths = [path for kind in (*_KINDS, "precompiled") for path in children(root / kind, _KEY)]
    if locks := children(root / "locks", LOCK_NAME):
        paths += [*children(root / "tmp", re.compile(r"tmp[a-z0-9_]{8}")), *locks]
    return list(_measured(paths))


def count_new(path: Path) -> None:
    """Adds to the running total. Over the limit, the entries unused for longest go."""
    record, limit = cache_root() / _USAGE, size_limit()
    with locked(f"usage-{digest()}"), writing_cache():
        total = read_record(record)
        if total is not None:
            total += _size_of(path)
        if total is None or (limit is not None and total > limit):
            present = entries()
            total = sum(entry.size for entry in present)
            if limit is not None and total > limit:
                spare = [entry for entry in present if entry.path.parent.name != LOCAL_BUILDS]
                total -= sum(e.size for e in _remove_unused(spare, total - limit * _SHARE_KEPT))
        write_record(record, total)


def clean() -> tuple[list[Entry], list[Entry]]:
    """Returns what was removed, and what running processes still need."""
    removed, present, root = earlier_entries(), entries(), cache_root()
    for entry in removed:
        remove(entry.path)
    _remove_empty_folders(earlier_root(), [*_KINDS, "precompiled", "locks", "tmp"])
    kept = []
    if root.is_dir():
        with writing_cache():
            removed += _remove_unused(present, float("inf"))
            with entries_in_use(root) as in_use:
                kept = [entry for entry in present if entry.name in (in_use or ())]
                if read_record(root / _USAGE) is not None:
                    remove(root / _USAGE)
                if in_use is None:
                    kinds = {*_KINDS, *_NEWER_KINDS, *(each.path.parent.name for each in present)}
                    _remove_empty_folders(root, [*kinds, "leases", "locks", "tmp"])
                    if (root / GATE).stat().st_size == 0:
                        remove(root / GATE)
        _remove_empty_folders(root, [])
    if left := [entry.path for entry in removed if os.path.lexists(entry.path)]:
        # Another process may have built it again, but one that we cannot remove is an error.
        with writing_cache():
            for path in left:
                if not all(os.access(each, os.W_OK) for each in (path, path.parent)):
                    raise PermissionError(f"no permission to remove {path}")
    return removed, kept


def _remove_unused(candidates: Sequence[Entry], wanted: float) -> list[Entry]:
    pending = sorted(candidates, key=lambda entry: entry.used_at)
    removed = []
    for start in range(0, len(pending), _REMOVED_AT_ONCE):
        with entries_in_use(cache_root()) as in_use:
            for entry in pending[start : start + _REMOVED_AT_ONCE]:
                if entry.name not in (in_use or ()):
                    remove(entry.path)
                    removed.append(entry)
                    wanted -= entry.size
                    if wanted <= 0:
                        return removed
    return removed


def _remove_empty_folders(root: Path, names: Sequence[str]) -> None:
    for folder in (*(root / name for name in names), root):
        with suppress(OSError):
            folder.rmdir()


def _measured(paths: Sequence[Path]) -> Iterator[Entry]:
    for path in paths:
        with suppress(OSError):
            yield Entry(path, _size_of(path), path.lstat().st_mtime_ns)


def _size_of(path: Path) -> int:
    """On the disk, as `du` counts. Some file systems give a new file its blocks only later."""
    below = () if path.is_symlink() else os.walk(path)
    paths = [os.path.join(top, name) for top, *lists in below for names in lists for name in names]
    size = 0
    for each in (str(path), *paths):
        with suppress(OSError):
            status = os.lstat(each)
            size += max(status.st_blocks * 512, status.st_size)
    return size
