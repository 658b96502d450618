"""The child of a supervisor, which joins the other ranks and runs the task."""

import contextlib
import faulthandler
import importlib
import io
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from comm_ops.control.placement import Placement
from comm_ops.control.progress import Probe
from comm_ops.control.torch_groups import AUTOLOAD_VARIABLE
from comm_ops.control.world import World, share_from_first_rank
from comm_ops.errors import EXIT_CRASH, EXIT_PASS, UsageError
from comm_ops.job.channel import Channel, Message
from comm_ops.job.position import EXITING, STARTING, PositionPage
from comm_ops.job.sockets import Invitation
from comm_ops.job.state import Waits
from comm_ops.job.tracebacks import failure_of
from comm_ops.options import RunOptions
from comm_ops.records import to_json
from comm_ops.results import RankResult, RunPlan
from comm_ops.streams import take_lost_output

STACK_SIGNAL = signal.SIGRTMIN + 6


@dataclass(frozen=True)
class Assignment:
    """`task` is "module:function", called as `function(options, group, progress)`."""

    task: str
    options: RunOptions
    refusal: str | None = None
    """A usage error that was found before the job began, and that the job should say once."""


class Worker:
    """Also the task's `Progress`."""

    def __init__(self, channel: Channel, page: PositionPage, placement: Placement) -> None:
        self._channel = channel
        self._page = page
        self._placement = placement
        self._orders: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._probes: list[Probe] = []
        self._world: World | None = None
        self._stage = STARTING
        self._case: str | None = None
        self._call: int | None = None
        self._unhurried = 0
        self._connecting = False

    def announce(self, plan: RunPlan) -> None:
        self._channel.send("plan", plan=to_json(plan))

    def step(self, stage: str, case: str | None = None, call: int | None = None) -> None:
        self._stage = stage
        if case is not None and case != self._case:
            self._case, self._call = case, None
        if call is not None:
            self._call = call
        unhurried, connecting = self._unhurried > 0, self._connecting
        self._page.write(stage, self._case, self._call, unhurried=unhurried, connecting=connecting)

    @contextlib.contextmanager
    def unhurried(self, stage: str) -> Iterator[None]:
        before = self._stage
        self._unhurried += 1
        self.step(stage)
        try:
            yield
        finally:
            self._unhurried -= 1
        self.step(before)

    def connecting(self) -> None:
        self._connecting = True
        self.step(self._stage)

    def watch(self, probe: Probe) -> None:
        self._probes.append(probe)

    def finished(self, case: str, result: RankResult) -> None:
        self._channel.send("result", case=case, result=to_json(result))
        self._case = self._call = None
        self._connecting = False
        self.step("between cases")

    def run(self, assignment: Assignment, invitation: Invitation | None, dump: int) -> NoReturn:
        """`invitation` is None on one host; otherwise rank 0's is the one that counts."""
        # Left to itself, torch loads torch_npu and CANN before the vendor's variables are set.
        os.environ[AUTOLOAD_VARIABLE] = "0"
        # A shell's background job ignores SIGINT, and our compilers would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        faulthandler.enable(dump)
        faulthandler.register(STACK_SIGNAL, dump)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A worker may be killed at any moment, and what it printed should not go with it.
                stream.reconfigure(line_buffering=True, write_through=False)
        threading.Thread(target=self._answer, name="comm-ops", daemon=True).start()
        try:
            status = self._work(assignment, invitation)
            self.step("finished")
            self._channel.send("done", status=status, lost_output=take_lost_output())
            # Closing connections would break the last collective of a slower rank.
            self._orders.get()
            self.step(EXITING)
            self._probes.clear()
            world, self._world = self._world, None
            if world:
                world.close()
        except BaseException as error:
            self._fail(error)
        sys.exit(EXIT_PASS)

    def only_share(self, invitation: Invitation) -> NoReturn:
        """Stand in for a worker that died before the hosts had found each other."""
        with contextlib.suppress(BaseException):
            self._share(invitation)
            # MPI would abort the job at our exit, so the supervisor ends us.
            while not self._channel.closed:
                self._channel.receive()
        os._exit(EXIT_CRASH)

    def _work(self, assignment: Assignment, invitation: Invitation | None) -> int:
        hosts = []
        if invitation:
            self._share(invitation)
        if assignment.refusal is not None:
            raise UsageError(assignment.refusal)
        if invitation:
            hosts = self._orders.get()["hosts"]
        module, _, function = assignment.task.partition(":")
        task = getattr(importlib.import_module(module), function)
        self._world = World(self._placement, *hosts)
        self.step("set-up")
        return int(task(assignment.options, self._world.group, self) or EXIT_PASS)

    def _share(self, invitation: Invitation) -> None:
        shared = share_from_first_rank(self._placement, to_json(invitation))
        self._channel.send("invitation", invitation=shared)

    def _fail(self, error: BaseException) -> NoReturn:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._channel.send("failure", failure=to_json(failure_of(error)))
        # Staying alive keeps our connections open, so that no peer fails in turn.
        while True:
            signal.pause()

    def _answer(self) -> None:
        while not self._channel.closed:
            for message in self._channel.receive():
                if message["kind"] == "probe":
                    self._channel.send("waits", waits=to_json(self._waits()))
                else:
                    self._orders.put(message)

    def _waits(self) -> Waits:
        world = self._world
        # A slow import is progress too.
        waits = Waits([len(sys.modules)], meetings=world.meetings() if world else [])
        waits.counters.extend(meeting["entered"] for meeting in waits.meetings)
        for probe in list(self._probes):
            try:
                facts = probe()
            except Exception as error:
                facts = {"detail": f"a probe failed: {error!r}"}
            waits.counters.append(facts.get("counter", 0))
            waits.waiting_for.extend(facts.get("waiting_for", ()))
            waits.details.extend(filter(None, [facts.get("detail")]))
        return waits
