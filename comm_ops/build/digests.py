"""Hashes of values and of files."""

import hashlib
import json
import os
import stat
import time
from pathlib import Path

_SECOND = 1_000_000_000
# File times come from a clock that ticks at least a hundred times a second.
CLOCK_TICK_NS = 11_000_000

_known_contents: dict[str, str] = {}


def digest(*parts: object) -> str:
    """A short name for JSON-able values."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def file_sha256(path: Path | str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def content_of(path: Path | str) -> str | None:
    """The SHA-256 of a file, or None if there is none. A process reads an unchanged file once."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        signature = signature_of(status)
        if known := _known_contents.get(signature):
            return known
        settled = is_settled(status)
        content = file_sha256(path)
        if settled and signature_of(os.stat(path)) == signature:
            _known_contents[signature] = content
        return content
    except OSError:
        return None


def signature_of(status: os.stat_result) -> str:
    """An editor can restore a file's size and mtime, but not its ctime."""
    times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return f"{status.st_dev} {status.st_ino} {status.st_size} {times}"


def last_change(status: os.stat_result) -> int:
    """Some file systems keep only whole seconds, or every other one."""
    return status.st_ctime_ns + (0 if status.st_ctime_ns % _SECOND else 2 * _SECOND)


def is_settled(status: os.stat_result) -> bool:
    """Whether another change is sure to give another signature."""
    return last_change(status) + CLOCK_TICK_NS < time.time_ns()
