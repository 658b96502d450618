"""Being one rank of a job: under a bare launcher, or one that `comm-ops` started."""

import contextlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from comm_ops.control.network import host_addresses, listen_everywhere
from comm_ops.control.placement import Placement, read_placement
from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_WRONG, UsageError
from comm_ops.job import processes
from comm_ops.job.channel import Channel, Message
from comm_ops.job.launchers import threads_per_rank
from comm_ops.job.lineage import Lineage, job_name, take_leave_of_mpich
from comm_ops.job.signals import ENDING_SIGNALS, SignalQueue
from comm_ops.job.sockets import Invitation, connect_locally, listen_locally
from comm_ops.job.supervisor import CoordinatorLost, Route, Supervisor
from comm_ops.job.worker import Assignment
from comm_ops.job.worker_process import fork
from comm_ops.options import RunOptions
from comm_ops.streams import protect_streams

if TYPE_CHECKING:
    from comm_ops.job.coordinator import Reporting

MakeReporter = Callable[[RunOptions], "Reporting"]


def join(assignment: Assignment, make_reporter: MakeReporter | None = None) -> int:
    """Be a rank under a bare launcher, or a job of one rank without any."""
    protect_streams()
    placement = read_placement()
    lineage = Lineage()
    if placement.local_size and placement.local_size > 1:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads_per_rank(placement.local_size)))
    name = job_name(placement)
    invitation = None if name else Invitation([], 0, "")
    coordinator = None
    if placement.rank == 0:
        name = name or os.urandom(8).hex()
        listeners = [listen_locally(name)]
        if invitation:
            listeners.append(listen_everywhere())
            invitation = _invite(listeners[1], placement)
        coordinator = fork()
        if coordinator == 0:
            token = invitation.token if invitation else ""
            _coordinate(assignment, placement, listeners, token, lineage, make_reporter)
        for listener in listeners:
            listener.close()
    route = Route(name=name, invitation=invitation)
    try:
        status = Supervisor(placement, assignment, route, lineage).run()
        # Between hosts, the launcher's clean-up is welcome: some ranks may be out of our reach.
        if (
            placement.engine == "mpi"
            and placement.one_host
            and not placement.step
            and status not in (EXIT_PASS, EXIT_WRONG)
        ):
            take_leave_of_mpich()
    except CoordinatorLost as lost:
        status = _report_alone(lost, assignment, placement, make_reporter)
    if coordinator:
        os.waitpid(coordinator, 0)
    return status


def serve(name: str) -> NoReturn:
    """Be a rank of the job that `launch` coordinates. That process also prints any error."""
    lineage = Lineage()
    connection = connect_locally(name)
    if connection is None:
        sys.exit("comm-ops: a rank cannot reach `comm-ops`, whose ranks must be on its own host")
    # Printing straight to the command's own files keeps the order, and the terminal.
    for number, descriptor in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    protect_streams()
    channel = Channel(connection)
    orders: list[Message] = []
    while not orders and not channel.closed:
        orders = channel.receive()
    if orders:
        assignment = Assignment(orders[0]["task"], RunOptions.from_json(orders[0]["options"]))
        with contextlib.suppress(CoordinatorLost):
            Supervisor(read_placement(), assignment, Route(channel), lineage).run()
    sys.exit(EXIT_PASS)


def _invite(listener: socket.socket, placement: Placement) -> Invitation:
    known = []
    if placement.engine == "gloo":
        known.append(placement.step.address if placement.step else os.environ["MASTER_ADDR"])
    addresses = list(dict.fromkeys([*known, *host_addresses()]))
    return Invitation(addresses, listener.getsockname()[1], os.urandom(16).hex())


def _coordinate(
    assignment: Assignment,
    placement: Placement,
    listeners: list[socket.socket],
    token: str,
    lineage: Lineage,
    make_reporter: MakeReporter | None,
) -> NoReturn:
    try:
        signals = SignalQueue(ENDING_SIGNALS)
        os.setsid()
        processes.set_name("comm-ops:job")
        from comm_ops.job.coordinator import Coordinator
        from comm_ops.job.switchboard import Switchboard

        options, size = assignment.options, placement.size
        reporter, refusal = _reporter(assignment, make_reporter)
        switchboard = Switchboard(size, listeners, token)
        alive = lineage.launcher_is_alive
        coordinator = Coordinator(options, size, switchboard, signals, alive, reporter)
        coordinator.conclude(coordinator.watch(refusal))
        if switchboard.spans_hosts and any(state.silent for state in coordinator.states):
            lineage.end_mpiexec()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(EXIT_PASS)


def _reporter(
    assignment: Assignment, make_reporter: MakeReporter | None
) -> tuple["Reporting | None", str | None]:
    """The reporter, or else why there can be none."""
    try:
        return make_reporter(assignment.options) if make_reporter else None, None
    except UsageError as error:
        return None, str(error)


def _report_alone(
    lost: CoordinatorLost,
    assignment: Assignment,
    placement: Placement,
    make_reporter: MakeReporter | None,
) -> int:
    """Say what this rank knows, where no coordinator can."""
    from comm_ops.job import blame
    from comm_ops.job.coordinator import deliver
    from comm_ops.job.ledger import Ledger
    from comm_ops.job.state import RankState

    failure = lost.failure if lost.failure and lost.failure.kind != "peer" else None
    if lost.signal and not failure:
        return 128 + lost.signal if lost.signal != signal.SIGHUP else EXIT_CRASH
    if failure:
        diagnosis = blame.blame_failure([RankState(placement.rank, joined=True, failure=failure)])
    else:
        cause = f": {lost.failure.detail}" if lost.failure else ""
        message = f"{socket.gethostname()}: {lost}{cause}. {blame.DOCTOR_HINT}"
        diagnosis = blame.Diagnosis(EXIT_CRASH, message, [0])
    # A crash is this rank's own news. Anything else, the first rank of the host says for all.
    if placement.local_rank != 0 and not (failure and diagnosis.culprits):
        return diagnosis.status
    ledger = Ledger(assignment.options, placement.size)
    ledger.abandon(diagnosis)
    # Across a cut link rank 0's host still writes the reports, and knows more than we do.
    writes = placement.rank == 0 or failure is not None
    reporter = _reporter(assignment, make_reporter)[0] if writes else None
    return deliver(diagnosis.status, ledger.result, reporter)
