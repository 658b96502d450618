"""Turning an exception, or faulthandler's dump, into what the message of a failure shows."""

import re
import traceback
from pathlib import Path

from comm_ops.control.progress import PeerError
from comm_ops.errors import CodeError, UsageError, full_disk_behind
from comm_ops.job.state import Failure

_MOST_FRAMES = 10
_MOST_CHARACTERS = 20_000
_WORKER_FILE = str(Path(__file__).with_name("worker.py"))
_CONTROL_FOLDER = f"{Path(__file__).parent.with_name('control')}/"
# How gloo, torch's store and MPI say that the other end went away. None of them names a rank.
_PEER_IS_GONE = re.compile(
    r"Connection (closed|reset) by peer|Connection refused|Broken pipe"
    r"|Socket (unexpectedly )?closed"
    r"|connectFullMesh failed|Failed to recv|Connection was likely closed|pair closure"
    r"|No route to host|Network is unreachable|Connection timed out",
    re.IGNORECASE,
)


def failure_of(error: BaseException) -> Failure:
    if full_disk := full_disk_behind(error):
        return Failure("usage", str(full_disk), any_rank=True)
    if isinstance(error, UsageError):
        return Failure("usage", str(error), any_rank=isinstance(error, CodeError))
    if isinstance(error, PeerError):
        return Failure("peer", "was stopped by a peer", str(error), error.culprits)
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename == _WORKER_FILE:
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    text = text[-_MOST_CHARACTERS:]
    if isinstance(error, SystemExit):
        return Failure("exception", "exited before its work was done", text)
    if _is_connection_error(error):
        return Failure("peer", "lost its connection", f"{type(error).__name__}: {error}")
    return Failure("exception", "raised an exception", text)


def stack_of(dump: str) -> str:
    """The Python frames of the thread that crashed, or else of the main one, innermost first."""
    threads = re.findall(r"^(Current thread|Thread|Stack).*\n((?:  .*\n?)*)", dump, re.MULTILINE)
    if not threads:
        return ""
    current = [frames for kind, frames in threads if kind != "Thread"]
    lines = (current[-1] if current and "Fatal" in dump else threads[-1][1]).splitlines()
    ours = next((index for index, line in enumerate(lines) if _WORKER_FILE in line), len(lines))
    # The control plane's own frames say no more than that the rank waits.
    frames = [line for line in lines[:ours] if _CONTROL_FOLDER not in line] or lines[:1]
    return "\n".join(line.strip() for line in frames[:_MOST_FRAMES])


def _is_connection_error(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, PeerError) or type(error).__module__.startswith("mpi4py"):
            return True
        if isinstance(error, RuntimeError) and _PEER_IS_GONE.search(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False
