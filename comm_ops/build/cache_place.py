"""Where the build cache is, how large it may grow, and the error for one that cannot be written."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from comm_ops.errors import NO_ROOM, DiskFull, UsageError

CACHE_FORMAT = 2
LIMIT_VARIABLE = "COMM_OPS_CACHE_LIMIT"
DEFAULT_LIMIT = "10G"
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([KMGT])I?)?B?", re.IGNORECASE)


class CacheError(UsageError):
    """A build could not write its files. It says nothing about the sources."""

    remedy = "Set COMM_OPS_CACHE to a writable folder."

    def __init__(self, reason: str) -> None:
        place = cache_root().parent
        super().__init__(f"cannot write the build cache {place}: {reason}. {self.remedy}")


class CacheFull(CacheError, DiskFull):
    remedy = "Make room (`comm-ops cache clean` empties it), or set COMM_OPS_CACHE."


def cache_root() -> Path:
    """In $COMM_OPS_CACHE, else in comm-ops in the user's cache folder."""
    chosen = os.environ.get("COMM_OPS_CACHE")
    base = chosen or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "comm-ops")
    return Path(os.path.abspath(base), f"v{CACHE_FORMAT}")


def size_limit() -> int | None:
    """In bytes, or None if there is none."""
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or DEFAULT_LIMIT
    found = _SIZE.fullmatch(text)
    if found is None:
        raise UsageError(
            f"{LIMIT_VARIABLE} is {text!r}: give a size such as 500M or 20G, or 0 for no limit"
        )
    power = " KMGT".index((found[2] or " ").upper())
    return int(float(found[1]) * 1024**power) if float(found[1]) else None


def name_in_cache(path: Path) -> str:
    """For a key: the same in every copy of the cache. Other paths stay as they are."""
    root = cache_root()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


@contextmanager
def writing_cache(*, only_if_full: bool = False) -> Iterator[None]:
    """`only_if_full` is for code that also reads other files."""
    try:
        yield
    except OSError as error:
        if only_if_full and error.errno not in NO_ROOM:
            raise
        kind = CacheFull if error.errno in NO_ROOM else CacheError
        raise kind(error.strerror or str(error)) from None
