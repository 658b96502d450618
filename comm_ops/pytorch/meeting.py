"""Before a group is connected, its ranks tell each other what became of each call.

The notes go point to point. So a rank whose call failed need not wait, and notes that nobody reads
cannot pair with the program's own collectives.
"""

import contextlib
import datetime
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import torch
import torch.distributed as dist

from comm_ops.control.progress import PeerError
from comm_ops.control.torch_engine import TorchEngine
from comm_ops.control.torch_groups import NO_DEADLINE
from comm_ops.devices.debugger_gate import under_debugger

_TAG = 0x7C05
_NOTE_BYTES = 512
# gloo closes the whole process group when a wait of its own runs out.
_LONGER_THAN_OURS = NO_DEADLINE + datetime.timedelta(days=1)
_HERE = ""
"""The note of a call that is under way. Any other is the reason why one failed."""
_REJECTED = "\x01"
"""Starts the note of a failure that peers need not share."""


class RejectedByPeer(PeerError):
    """The call has failed on all ranks, and they are still in step."""


class Meeting:
    def __init__(self, group: dist.ProcessGroup) -> None:
        self._group = weakref.ref(group)
        self._rank, self._members = group.rank(), dist.get_process_group_ranks(group)
        self._peers = [rank for rank in range(group.size()) if rank != self._rank]
        self._failures: list[str] = []
        self._earlier_calls = 0
        self._sends: list[Any] = []
        self._awaited = self._members[self._rank]

    def refuse(self, reason: str) -> None:
        self._failures.append(reason)
        self._tell(reason)

    def reject(self, reason: str) -> None:
        self.refuse(_REJECTED + reason)

    def attend(self) -> None:
        """Returns when all ranks are here, after the same number of failed calls.

        After RejectedByPeer, that was one of them, and the next call may attend.
        """
        if not self._peers:
            return
        self._tell(_HERE)
        try:
            for number, mine in enumerate([*self._failures, _HERE], self._earlier_calls + 1):
                self._hear(number, mine)
        except RejectedByPeer:
            self._earlier_calls = number
            self._failures.clear()
            raise
        except BaseException as error:
            self._tell(reason_of(error))
            raise
        # A late rank has our first note even if we have given up since.
        self._tell(_HERE)
        self._hear(number, _HERE)
        self._failures.clear()

    def _tell(self, note: str) -> None:
        def send() -> None:
            text = note.encode(errors="replace")[:_NOTE_BYTES].ljust(_NOTE_BYTES, b"\0")
            tensor = torch.frombuffer(bytearray(text), dtype=torch.uint8)
            for peer in self._peers if (group := self._group()) else ():
                # The peer may have ended, or the group may be one for cards only.
                with contextlib.suppress(RuntimeError):
                    self._sends.append(group.send([tensor], peer, _TAG))  # type: ignore[union-attr]

        _in_thread(send).result()

    def _hear(self, number: int, mine: str) -> None:
        group = self._group()
        assert group is not None
        seconds, setting = _wait_limit(group)
        deadline = time.monotonic() + (seconds or NO_DEADLINE.total_seconds())
        heard = _in_thread(lambda: self._receive(group, number, mine))
        # In short steps, since a signal may be delivered to another thread.
        while not wait([heard], timeout=0.1).done:
            if time.monotonic() > deadline:
                late = self._awaited
                raise PeerError(
                    f"rank {late} did not come to the first call on this group within "
                    f"{seconds:g} s ({setting})",
                    [late],
                )
        heard.result()

    def _receive(self, group: dist.ProcessGroup, number: int, mine: str) -> None:
        notes = {self._members[self._rank]: mine}
        for rank in self._peers:
            peer = self._awaited = self._members[rank]
            text = bytearray(_NOTE_BYTES)
            try:
                tensor = torch.frombuffer(text, dtype=torch.uint8)
                group.recv([tensor], rank, _TAG).wait(_LONGER_THAN_OURS)
            except RuntimeError as error:
                raise PeerError(f"cannot reach rank {peer}: {error}", [peer]) from None
            notes[peer] = text.rstrip(b"\0").decode(errors="replace")
            refusers = [each for each, note in notes.items() if note[:1] not in (_HERE, _REJECTED)]
            if refusers and _HERE in notes.values():
                raise PeerError(
                    f"rank {refusers[0]} refused call {number} on this group, which other ranks "
                    f"made: {notes[refusers[0]]}",
                    refusers[:1],
                )
        if mine == _HERE and (culprits := [each for each, note in notes.items() if note]):
            reason = notes[culprits[0]].removeprefix(_REJECTED)
            raise RejectedByPeer(
                f"rank {culprits[0]} rejected call {number} on this group: {reason}", culprits
            )


_meetings: "weakref.WeakKeyDictionary[dist.ProcessGroup, Meeting]" = weakref.WeakKeyDictionary()


def meeting_of(group: dist.ProcessGroup) -> Meeting:
    """Unread notes outlast a connection, and the harness connects a group more than once."""
    return _meetings.setdefault(group, Meeting(group))


def reason_of(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return type(error).__name__ + (f": {first_line}" if first_line else "")


def _wait_limit(group: dist.ProcessGroup) -> tuple[float, str]:
    """Seconds, or 0 for ever, and what sets them. Later calls get the same from the runtime."""
    if under_debugger():
        return 0, ""
    # The runtime says what is wrong with a value that is no number.
    with contextlib.suppress(KeyError, ValueError):
        return max(float(os.environ["HCCL_EXEC_TIMEOUT"]), 0), "HCCL_EXEC_TIMEOUT"
    engine = TorchEngine(group)
    return engine.timeout, f"{engine.timeout_setting}, which HCCL_EXEC_TIMEOUT would override"


def _in_thread(work: Callable[[], None]) -> "Future[None]":
    """There, gloo's wait does not hold up Ctrl-C, and no tracer or dispatch mode is on."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
