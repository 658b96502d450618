"""Writing a file so that readers see the old one or the new one, never a part."""

import contextlib
import os
import re
import secrets
import stat
from pathlib import Path

from comm_ops.errors import UsageError


def write_atomically(path: Path | str, content: str | bytes, *, mode: int = 0o666) -> None:
    """Replace `path` with `content` (UTF-8 if text), making its folder if need be."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    if (descriptor := _descriptor(path)) is not None:
        # It may lead to a log file, which opening it again would empty.
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)
        return
    if _is_stream(Path(path)):
        Path(path).write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".comm-ops-{secrets.token_hex(6)}")
    try:
        _stage(staged, data, mode)
        os.replace(staged, target)
    finally:
        staged.unlink(missing_ok=True)


def require_writable(path: Path | str, option: str) -> None:
    """Refuse an output path before the work whose result would be lost."""
    target = Path(path).absolute()
    if target.is_dir():
        raise UsageError(f"{option} {path}: this is a folder; give a file name")
    if not is_replaced(target):
        return
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        raise UsageError(f"{option} {path}: {folder} is not a folder")
    try:
        probe = folder / f".comm-ops-{secrets.token_hex(6)}"
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise UsageError(f"{option} {path}: cannot write in {folder}: {error.strerror}") from None


def is_replaced(path: Path) -> bool:
    """Whether writing it again replaces its content. A stream would get both."""
    return not _is_stream(path) and _descriptor(path) is None


def _descriptor(path: Path | str) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


def _is_stream(path: Path) -> bool:
    """A pipe or device, such as /dev/null, is written to and never replaced."""
    try:
        kind = path.stat().st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(kind) or stat.S_ISCHR(kind)


def _stage(staged: Path, data: bytes, mode: int) -> None:
    # An unnamed file gets its name only when complete, so SIGKILL leaves no half of it.
    with contextlib.suppress(OSError):
        folder = os.open(staged.parent, os.O_DIRECTORY)
        try:
            with open(os.open(".", os.O_TMPFILE | os.O_WRONLY, mode, dir_fd=folder), "wb") as file:
                file.write(data)
                file.flush()
                os.link(f"/proc/self/fd/{file.fileno()}", staged.name, dst_dir_fd=folder)
                return
        finally:
            os.close(folder)
    with open(os.open(staged, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "wb") as file:
        file.write(data)
