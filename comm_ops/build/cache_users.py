"""How processes share the cache: locks, leases and scratch folders.

Each process keeps a file in leases/ locked while it lives, and lists there the entries that it
uses. Those are never removed. The kernel frees the lock however the process ends, and the next
process then removes what it left.
"""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache_place import cache_root, size_limit, writing_cache

GATE = "gate"
_LEASE = re.compile(r"[0-9a-f]{24}")
_SCRATCH = re.compile(r"([0-9a-f]{24})-\w{8}")
LOCK_NAME = re.compile(r"[\w-]+-[0-9a-f]{24}")
_OUTSIDE_LINK = "outside"


@dataclass
class _Lease:
    name: str
    descriptor: int
    entries: set[str] = field(default_factory=set)


_leases: dict[Path, _Lease] = {}


def hold(kind: str, key: str) -> Path:
    """The place of an entry, which from now on stays until this process ends."""
    root, name = cache_root(), f"{kind}/{key}"
    # A cache that is read-only or full still serves what it has.
    with suppress(OSError):
        lease = _lease(root)
        if name not in lease.entries:
            with _file_lock(root / GATE, fcntl.LOCK_SH):
                os.write(lease.descriptor, f"{name}\n".encode())
            lease.entries.add(name)
    path = root / name
    mark_used(path)
    return path


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


@contextmanager
def locked(key: str) -> Iterator[None]:
    """Excludes other threads and processes. The kernel frees the lock if its holder dies."""
    path = cache_root() / "locks" / key
    with writing_cache():
        _lease(cache_root())
        descriptor = _acquire(path, fcntl.LOCK_EX)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        _release(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on the cache's file system, so that a rename publishes from it."""
    with writing_cache():
        lease, parent = _lease(cache_root()), cache_root() / "tmp"
        parent.mkdir(exist_ok=True)
        folder = parent / f"{lease.name}-{secrets.token_hex(4)}"
        folder.mkdir()
    try:
        yield folder
    finally:
        _remove_scratch(folder)


@contextmanager
def scratch_folder_in(parent: Path) -> Iterator[Path]:
    """For a tool that cannot work in the cache. It too is removed after a kill."""
    with scratch_folder() as scratch:
        folder = parent / _outside_name(scratch)
        with writing_cache():
            (scratch / _OUTSIDE_LINK).symlink_to(folder)
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def entries_in_use(root: Path) -> Iterator[set[str] | None]:
    """Their names from `root`, or None if it has no user. No one can add to them meanwhile."""
    with _file_lock(root / GATE, fcntl.LOCK_EX):
        living = _sweep(root)
        texts = (lease.read_text(errors="replace") for lease in living)
        yield {name for text in texts for name in text.split()} if living else None


def remove(path: Path) -> None:
    """Whatever damage has made of it. Links are not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def children(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if pattern.fullmatch(name)]
    except OSError:
        return []


def _lease(root: Path) -> _Lease:
    lease = _leases.get(root)
    # The user may have deleted the cache since.
    if lease is None or os.fstat(lease.descriptor).st_nlink == 0:
        size_limit()  # a bad value is refused by a warm build too
        with _file_lock(root / GATE, fcntl.LOCK_EX):
            _sweep(root)
            name = secrets.token_hex(12)
            descriptor = _acquire(root / "leases" / name, fcntl.LOCK_EX)
            lease = _leases[root] = _Lease(name, descriptor)
    return lease


def _sweep(root: Path) -> list[Path]:
    """Removes what dead processes left, and returns the others' leases. It needs the gate."""
    living = [path for path in children(root / "leases", _LEASE) if not _remove_if_free(path)]
    for folder in children(root / "tmp", _SCRATCH):
        if root / "leases" / folder.name.partition("-")[0] not in living:
            _remove_scratch(folder)
    for lock in children(root / "locks", LOCK_NAME):
        _remove_if_free(lock)
    return living


def _remove_if_free(path: Path) -> bool:
    try:
        with open(path, "rb+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_at(file.fileno(), path):
                path.unlink()
    except OSError:
        return not path.is_file()
    return True


def _outside_name(scratch: Path) -> str:
    return f"comm-ops-build-{scratch.name}"


def _remove_scratch(folder: Path) -> None:
    with suppress(OSError):
        outside = (folder / _OUTSIDE_LINK).readlink()
        if outside.name == _outside_name(folder):
            remove(outside)
    remove(folder)


@contextmanager
def _file_lock(path: Path, mode: int) -> Iterator[None]:
    descriptor = _acquire(path, mode)
    try:
        yield
    finally:
        _release(descriptor)


def _acquire(path: Path, mode: int) -> int:
    """Whoever has a lock alone may remove its file. Those that waited then start again."""
    while True:
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_APPEND, 0o666)
        except FileNotFoundError:
            if path.is_symlink():
                raise
            path.parent.mkdir(parents=True, exist_ok=True)
            continue
        try:
            fcntl.flock(descriptor, mode)
            if _is_at(descriptor, path):
                return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _release(descriptor: int) -> None:
    # Closing would not do if another thread has forked meanwhile.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False
