"""The build cache. Entries are named by their content, appear whole and never change."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from comm_ops.errors import UsageError

CACHE_FORMAT = 1


def cache_root() -> Path:
    """$COMM_OPS_CACHE, else comm-ops in the user's cache folder."""
    chosen = os.environ.get("COMM_OPS_CACHE")
    base = chosen or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "comm-ops")
    return Path(os.path.abspath(base), f"v{CACHE_FORMAT}")


def digest(*parts: object) -> str:
    """A short name for JSON-able values."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def file_sha256(path: Path | str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


@contextmanager
def locked(key: str) -> Iterator[None]:
    """Excludes other threads and processes. The kernel frees the lock if its holder dies."""
    with _cache_must_be_writable():
        folder = cache_root() / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / key, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on the cache's file system, so that a rename publishes from it."""
    with _cache_must_be_writable():
        parent = cache_root() / "tmp"
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def cached_folder(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`. If it is missing, one caller fills a staging folder; others wait."""
    folder = cache_root() / kind / key
    if folder.is_dir():
        return folder
    with locked(f"{kind}-{key}"):
        if not folder.is_dir():
            with scratch_folder() as scratch:
                staging = scratch / "entry"
                staging.mkdir()
                fill(staging)
                folder.parent.mkdir(exist_ok=True)
                staging.rename(folder)
    return folder


def generated_folder(files: Mapping[str, str]) -> Path:
    """A folder holding these texts under these relative names: the home of generated sources."""

    def write(folder: Path) -> None:
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    return cached_folder("generated", digest(sorted(files.items())), write)


@contextmanager
def _cache_must_be_writable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"cannot write the build cache {cache_root().parent}: {error.strerror}. "
            "Set COMM_OPS_CACHE to a writable folder."
        ) from None
