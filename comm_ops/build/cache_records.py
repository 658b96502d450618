"""Small JSON files of the cache. Each starts with a checksum, so a damaged one counts as absent."""

import hashlib
import json
from pathlib import Path
from typing import Any

from comm_ops.build.cache_place import writing_cache
from comm_ops.build.cache_users import remove, scratch_folder

SEAL = ".comm-ops-seal"


def read_record(path: Path) -> Any:
    """None if there is no sound one."""
    try:
        with open(path, "rb") as file:
            checksum, _, text = file.read().partition(b"\n")
    except OSError:
        return None
    return json.loads(text) if checksum == _checksum(path.name, text) else None


def record_bytes(name: str, value: object) -> bytes:
    text = json.dumps(value).encode()
    return _checksum(name, text) + b"\n" + text


def write_record(path: Path, value: object) -> None:
    replace_file(path, record_bytes(path.name, value))


def replace_file(path: Path, content: bytes) -> None:
    with scratch_folder() as scratch, writing_cache():
        (scratch / "file").write_bytes(content)
        make_room_for(path)
        if path.is_dir():
            remove(path)
        (scratch / "file").rename(path)


def make_room_for(path: Path) -> None:
    """Makes its folder, even if damage has left a file in that place."""
    if not path.parent.is_dir():
        make_room_for(path.parent)
        if path.parent.is_file():
            path.parent.unlink(missing_ok=True)
        path.parent.mkdir(exist_ok=True)


def _checksum(name: str, text: bytes) -> bytes:
    return hashlib.sha256(name.encode() + text).hexdigest().encode()
