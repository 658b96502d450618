"""The process that a launcher starts for each rank.

It imports no torch and does none of the work, so it outlives whatever happens to its worker. The
launcher therefore sees no death, and kills nobody, until the coordinator has given the verdict.
"""

import contextlib
import math
import os
import select
import signal
import socket
import threading
import time
from dataclasses import dataclass
from typing import Any, NoReturn

from comm_ops.control.placement import Placement
from comm_ops.job import processes
from comm_ops.job.channel import PROTOCOL_VERSION, Channel, Message
from comm_ops.job.deadlines import link_seconds, start_seconds
from comm_ops.job.lineage import Lineage
from comm_ops.job.signals import ENDING_SIGNALS, SignalQueue
from comm_ops.job.sockets import Invitation, connect_locally
from comm_ops.job.state import Failure
from comm_ops.job.worker import Assignment, Worker
from comm_ops.job.worker_process import WorkerProcess
from comm_ops.records import from_json, to_json

_TICK_SECONDS = 0.25
_RETRY_SECONDS = 0.02
# How long a supervisor that must end still looks for its coordinator.
_LAST_LOOK_SECONDS = 1.0
_STAND_IN_SECONDS = 30.0
# Writing the reports of a failure includes its replay bundles.
_REPORT_SECONDS = 300.0


class CoordinatorLost(Exception):
    """No verdict will come. `failure` is that of our own worker, if nobody has heard of it."""

    def __init__(self, reason: str, failure: Failure | None = None, number: int = 0) -> None:
        super().__init__(reason)
        self.failure = failure
        self.signal = number


@dataclass(frozen=True)
class Route:
    """How to reach the coordinator: by a channel at hand, a local name, or rank 0's invitation."""

    channel: Channel | None = None
    name: str | None = None
    invitation: Invitation | None = None
    """Given to all ranks when there may be several hosts. Only rank 0's has content."""


class Supervisor:
    def __init__(
        self, placement: Placement, assignment: Assignment, route: Route, lineage: Lineage
    ) -> None:
        self._placement = placement
        self._assignment = assignment
        self._route = route
        self._lineage = lineage
        self._coordinator = route.channel
        self._unsent: list[Message] = []
        self._awaits_invitation = route.invitation is not None
        self._stand_in: WorkerProcess | None = None
        self._failure: Failure | None = None
        self._signal = 0
        self._worker_done = self._worker_ended = self._stopped = False
        self._patience = math.inf
        self._deadline = time.monotonic() + start_seconds(assignment.options.timeout)
        if self._coordinator:
            self._deadline = math.inf
        self._bystanders = set(processes.children(os.getpid()))
        self._signals = SignalQueue([*ENDING_SIGNALS, signal.SIGCHLD])

    def run(self) -> int:
        """The job's exit status. In the forked worker this raises SystemExit in the end."""
        processes.adopt_orphans()
        processes.set_name(f"comm-ops:s{self._placement.rank}")
        self._worker = WorkerProcess(self._placement, self._live_as_worker)
        if self._coordinator:
            self._greet()
        try:
            while (status := self._turn()) is None:
                pass
        except CoordinatorLost:
            self._end_children()
            raise
        return status

    def _turn(self) -> int | None:
        name = None if self._coordinator else self._route.name
        if name and (connection := connect_locally(name)):
            self._attach(connection, math.inf)
        speakers = [self._coordinator, (self._stand_in or self._worker).channel]
        sources: list[Any] = [
            self._signals,
            *(each for each in speakers if each and not each.closed),
        ]
        ready, _, _ = select.select(sources, [], [], _RETRY_SECONDS if name else _TICK_SECONDS)
        self._heed_signals()
        self._heed_worker()
        if self._coordinator and self._coordinator in ready:
            self._deadline = time.monotonic() + self._patience
            for message in self._coordinator.receive():
                if message["kind"] == "exit":
                    self._end_children()
                    return int(message["status"])
                self._obey(message)
            if self._coordinator.closed:
                raise CoordinatorLost("rank 0's coordinator is gone", number=self._signal)
        if time.monotonic() > self._deadline:
            if self._coordinator:
                raise CoordinatorLost("rank 0's host stopped answering", number=self._signal)
            raise CoordinatorLost("rank 0 could not be reached", self._failure, self._signal)
        return None

    def _obey(self, message: Message) -> None:
        if message["kind"] == "poll":
            self._send_status(message["depth"])
        elif message["kind"] == "stop":
            self._end_children()
            self._patience += _REPORT_SECONDS
            self._deadline += _REPORT_SECONDS
            self._send({"kind": "stopped"})
        else:
            self._worker.channel.forward(message)

    def _send_status(self, depth: int, *, asked: bool = True) -> None:
        """Depth 1 also asks the worker what it waits for, and depth 2 adds its stack."""
        worker = self._worker
        condition = worker.condition(closely=depth > 0)
        status = {
            "kind": "status",
            "asked": asked,
            "position": to_json(worker.page.read()),
            "condition": condition,
            "loaded_pages": processes.loaded_pages(worker.pid) if depth else 0,
            "stack": worker.stack() if depth > 1 else "",
        }
        self._send(status)
        # One that holds the GIL reads nothing, and a full socket would block us.
        if depth and select.select([], [worker.channel], [], 0)[1]:
            worker.channel.send("probe")

    def _heed_signals(self) -> None:
        numbers = [number for number in self._signals.take() if number != signal.SIGCHLD]
        if not self._lineage.launcher_is_alive():
            numbers.append(signal.SIGHUP)
        if numbers and not self._signal:
            self._signal = numbers[0]
            self._send({"kind": "signal", "number": self._signal})
            if self._coordinator is None:
                self._deadline = time.monotonic() + _LAST_LOOK_SECONDS

    def _heed_worker(self) -> None:
        if self._stopped:
            return
        # Looked at first, so that all it sent before dying is read before the death is told.
        ended = self._worker.has_ended()
        for message in (self._stand_in or self._worker).messages():
            if message["kind"] == "invitation":
                self._accept(from_json(Invitation, message["invitation"]))
            elif message["kind"] == "failure":
                self._tell_failure(from_json(Failure, message["failure"]))
            else:
                self._worker_done |= message["kind"] == "done"
                self._send(message)
        if self._stand_in and self._stand_in.channel.closed and self._coordinator is None:
            self._deadline = 0.0
        if ended and not self._worker_ended:
            self._worker_ended = True
            if self._worker_done and self._worker.exit_code == 0:
                self._send({"kind": "exited"})
            else:
                self._tell_failure(self._worker.death(was_done=self._worker_done))

    def _tell_failure(self, failure: Failure) -> None:
        self._failure = self._failure or failure
        self._send_status(0, asked=False)
        self._send({"kind": "failure", "failure": to_json(failure)})
        if self._awaits_invitation and self._stand_in is None:
            # What raised would raise again, but another process may get past what killed it.
            seconds = 0.0
            if failure.kind == "death":
                self._stand_in = WorkerProcess(self._placement, self._live_as_stand_in)
                seconds = _STAND_IN_SECONDS
            if self._coordinator is None:
                self._deadline = min(self._deadline, time.monotonic() + seconds)

    def _accept(self, invitation: Invitation) -> None:
        self._awaits_invitation = False
        if self._coordinator is None and self._route.name is None:
            try:
                connection = invitation.connect()
            except ConnectionError as error:
                raise CoordinatorLost(f"rank 0 has {error}", self._failure) from None
            patience = link_seconds(self._assignment.options.timeout)
            self._attach(connection, patience, invitation.token)

    def _attach(self, connection: socket.socket, patience: float, token: str = "") -> None:
        connection.settimeout(patience if patience < threading.TIMEOUT_MAX else None)
        self._coordinator = Channel(connection)
        self._patience = patience
        self._deadline = time.monotonic() + patience
        self._greet(token)
        while self._unsent:
            self._send(self._unsent.pop(0))

    def _greet(self, token: str = "") -> None:
        hello = {"kind": "hello", "version": PROTOCOL_VERSION, "token": token}
        rank, size = self._placement.rank, self._placement.size
        self._send(
            {
                **hello,
                "rank": rank,
                "size": size,
                "host": socket.gethostname(),
                "worker": self._worker.pid,
            }
        )

    def _send(self, message: Message) -> None:
        if self._coordinator:
            self._coordinator.forward(message)
        else:
            self._unsent.append(message)

    def _end_children(self) -> None:
        if not self._stopped and self._failure is None:
            self._worker.interrupt_build()
        self._stopped = True
        for worker in filter(None, (self._worker, self._stand_in)):
            worker.kill()
            worker.channel.closed = True
        # What the worker started, and then lost, has become ours.
        for pid in set(processes.children(os.getpid())) - self._bystanders - {self._worker.pid}:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def _let_go(self) -> None:
        """In a forked child: give back what is the supervisor's."""
        self._signals.close()
        if self._coordinator:
            self._coordinator.close()

    def _live_as_worker(self, worker: Worker, dump: int) -> NoReturn:
        self._let_go()
        worker.run(self._assignment, self._route.invitation, dump)

    def _live_as_stand_in(self, worker: Worker, _dump: int) -> NoReturn:
        self._let_go()
        assert self._route.invitation
        worker.only_share(self._route.invitation)
