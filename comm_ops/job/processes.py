"""What Linux tells about processes, and the ties that keep them from outliving each other."""

import contextlib
import ctypes
import os
import signal
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61
_COMPILERS = frozenset(
    ("cc1", "cc1plus", "as", "ld", "lto1", "clang", "clang++", "ccec", "bisheng")
)

_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    state: str
    """`T` is stopped by a signal, `t` by a debugger, and `Z` is dead."""
    parent: int
    start_time: int

    def is_alive(self) -> bool:
        now = find_process(self.pid)
        return now is not None and now.start_time == self.start_time and now.state != "Z"


def find_process(pid: int) -> Process | None:
    try:
        head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
        fields = tail.split()
        return Process(pid, head.partition("(")[2], fields[0], int(fields[1]), int(fields[19]))
    except (OSError, IndexError):
        return None


def has_variable(pid: int, name: str) -> bool:
    """Whether the process was started with this environment variable."""
    try:
        return f"\0{name}=".encode() in b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False


def catches(pid: int, number: int) -> bool:
    """Whether the process has a handler for the signal."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines():
            if line.startswith("SigCgt:"):
                return bool(int(line.split()[1], 16) >> (number - 1) & 1)
    return False


def children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, listing.read_text().split())
    return found


def descendants(pid: int) -> Iterator[Process]:
    for child in filter(None, map(find_process, children(pid))):
        yield child
        yield from descendants(child.pid)


def runs_a_compiler(pid: int) -> bool:
    return any(each.name in _COMPILERS and each.state in "RD" for each in descendants(pid))


def loaded_pages(pid: int) -> int:
    """Resident pages that come from files. They grow while libraries load."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[2])
    except (OSError, IndexError):
        return 0


def peer_credentials(connection: socket.socket) -> tuple[int, int]:
    """The process and user at the other end of a Unix socket."""
    layout = struct.Struct("iII")
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
    pid, user, _ = layout.unpack(raw)
    return pid, user


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_with_parent(parent: int, number: int = signal.SIGKILL) -> None:
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def allow_debuggers() -> None:
    """Let the user's gdb attach where Yama allows only ancestors to. Other users still cannot."""
    _prctl(_PR_SET_PTRACER, ctypes.c_ulong(-1))


def set_name(name: str) -> None:
    """What `top` shows. Forked processes would otherwise all look alike."""
    _prctl(_PR_SET_NAME, name.encode())
