"""Where a process started by `comm-ops debug` waits for gdb to attach."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from comm_ops.control.placement import read_placement
from comm_ops.files import write_atomically

VARIABLE = "COMM_OPS_DEBUGGER"
POLL_SECONDS = 0.02
_PR_SET_PTRACER = 0x59616D61


@dataclass(frozen=True)
class Gate:
    """A private folder in which the debugger and the rank that it wants leave each other word.

    The rank writes `pid`, and goes on when `open` appears. Every rank that comes by leaves
    `rank-R`. The simulator does the same before a launch (core/debugger_gate.cpp), unless the
    process has left `python-PID`.
    """

    folder: Path
    rank: int

    def __str__(self) -> str:
        return f"{self.rank}:{self.folder}"

    def waiting_pid(self) -> int | None:
        path = self.folder / "pid"
        return int(path.read_text()) if path.exists() else None

    def ranks_seen(self) -> list[int]:
        return sorted(int(path.name.partition("-")[2]) for path in self.folder.glob("rank-*"))

    def open(self) -> None:
        (self.folder / "open").touch()

    def wait(self) -> None:
        import ctypes

        # Under Yama only an ancestor may attach, unless the process allows it; gdb is none.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)
        write_atomically(self.folder / "pid", str(os.getpid()))
        while self.folder.exists() and not (self.folder / "open").exists():
            time.sleep(POLL_SECONDS)


def under_debugger() -> bool:
    """On every rank of a debugged program: build with -g -O0, and never time out."""
    return VARIABLE in os.environ


def wait_for_debugger() -> None:
    """Call it when an operator's library has loaded, so that gdb finds the kernel's lines."""
    rank, _, folder = os.environ.get(VARIABLE, "").partition(":")
    if not folder or not os.path.isdir(folder):
        return
    gate, own_rank = Gate(Path(folder), int(rank)), _own_rank()
    for name in (f"python-{os.getpid()}", f"rank-{own_rank}"):
        (gate.folder / name).touch()
    if own_rank == gate.rank and gate.waiting_pid() is None:
        gate.wait()


def _own_rank() -> int:
    placement = read_placement()
    distributed = sys.modules.get("torch.distributed")
    # torch.multiprocessing starts ranks without a launcher's variables, also within a task of srun.
    may_be_spawned = placement.engine == "none" or placement.step is not None
    if may_be_spawned and distributed and distributed.is_initialized():
        return distributed.get_rank()
    return placement.rank
