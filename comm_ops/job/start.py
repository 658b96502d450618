"""Starting a job. This is what commands call.

A job runs a task, "module:function", as `function(options, group, progress)` on every rank. A task
either announces a plan and reports its cases, or else may return an exit status.
"""

import argparse
import contextlib
import os
import signal
import socket
from typing import IO, TYPE_CHECKING, Any

from comm_ops.control.placement import read_placement
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.errors import EXIT_USAGE, UsageError
from comm_ops.job.channel import Channel
from comm_ops.job.launchers import LAUNCHERS, LauncherProcess, launcher_command
from comm_ops.job.rank import MakeReporter, join
from comm_ops.job.signals import ENDING_SIGNALS, SignalQueue
from comm_ops.job.sockets import listen_locally
from comm_ops.job.worker import Assignment
from comm_ops.options import RunOptions, positive_int
from comm_ops.results import JobResult

if TYPE_CHECKING:
    from comm_ops.job.coordinator import Outcome, Reporting

DEFAULT_RANKS = 2
RUN_TASK = "comm_ops.harness.rank:run_rank"


def add_launch_arguments(
    parser: argparse.ArgumentParser, default_launcher: str = LAUNCHERS[0]
) -> None:
    add = parser.add_argument_group("ranks").add_argument
    add(
        "--nproc",
        type=positive_int,
        metavar="N",
        help="ranks to start (default: 2, or one for each card named)",
    )
    add("--launcher", choices=LAUNCHERS, help=f"what starts them (default: {default_launcher})")


def under_launcher() -> bool:
    """Whether this process is one of several ranks that torchrun, mpirun or srun started."""
    return read_placement().size > 1


def start_or_join(
    task: str,
    options: RunOptions,
    nproc: int | None = None,
    launcher: str | None = None,
    make_reporter: MakeReporter | None = None,
) -> int:
    """Start the ranks, or be one of them if a launcher started this command."""
    placement = read_placement()
    if placement.engine == "none" or (placement.size == 1 and nproc not in (None, 1)):
        reporter = make_reporter(options) if make_reporter else None
        return launch(task, options, nproc, launcher, reporter).status
    if nproc not in (None, placement.size):
        refusal = f"--nproc {nproc}, but the launcher started {placement.size} ranks: leave it out"
        return join(Assignment(task, options, refusal), make_reporter)
    return join_job(task, options, make_reporter)


def join_job(task: str, options: RunOptions, make_reporter: MakeReporter | None = None) -> int:
    """Be one rank under a bare launcher, or the only one. It forks, so only scripts may call it."""
    refusal = rank_count_problem(read_placement().size)
    return join(Assignment(task, options, refusal), make_reporter)


def refuse(error: UsageError) -> int:
    """Under a launcher every rank finds the same mistake; this says it once for all."""
    return join(Assignment("", RunOptions(op=""), str(error)))


def rank_count(nproc: int | None, options: RunOptions) -> int:
    return nproc or len(options.devices or ()) or DEFAULT_RANKS


def rank_count_problem(count: int) -> str | None:
    return f"a job has at most {MAX_RANKS} ranks, not {count}" if count > MAX_RANKS else None


def _rank_prefix(options: RunOptions) -> list[str]:
    if not options.asan:
        return []
    from comm_ops.build import address_sanitizer

    return address_sanitizer.command_prefix()


def launch(
    task: str,
    options: RunOptions,
    nproc: int | None = DEFAULT_RANKS,
    launcher: str | None = None,
    reporter: "Reporting | None" = None,
    output: IO[Any] | None = None,
) -> "Outcome":
    """Run a job on this host, coordinating it from this process. Ranks print to `output`.

    Ctrl-C or SIGTERM first ends the job and writes its reports, and then takes its usual course.
    """
    size = rank_count(nproc, options)
    launcher = launcher or LAUNCHERS[0]
    try:
        if problem := rank_count_problem(size):
            raise UsageError(problem)
        launcher_command(launcher, size)
        prefix = _rank_prefix(options)
    except UsageError as error:
        if reporter:
            message = str(error)
            reporter.refused(JobResult(options.op, options.device, size, "error", message=message))
        raise
    name = os.urandom(8).hex()
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(contextlib.closing(SignalQueue(ENDING_SIGNALS)))
        listener = stack.enter_context(listen_locally(name))
        process = LauncherProcess(launcher, size, name, prefix)
        all_dismissed = False
        stack.callback(lambda: process.end(at_once=not all_dismissed))

        from comm_ops.job.blame import Diagnosis
        from comm_ops.job.coordinator import Coordinator
        from comm_ops.job.switchboard import Switchboard

        def welcome(channel: Channel) -> None:
            files = [0, output.fileno(), output.fileno()] if output else [0, 1, 2]
            with contextlib.suppress(ConnectionError):
                socket.send_fds(channel.connection, [b"\n"], files)
            channel.send("assignment", task=task, options=options.to_json())

        def holds_on() -> bool:
            # A launcher that exits by itself has lost a rank, and the ranks can tell which.
            started = any(state.joined for state in coordinator.states)
            return not process.was_killed() if started else process.is_alive()

        switchboard = Switchboard(size, [listener], welcome=welcome)
        stack.callback(switchboard.close)
        coordinator = Coordinator(options, size, switchboard, signals, holds_on, reporter)
        diagnosis = coordinator.watch()
        joined = [state.joined for state in coordinator.states]
        if not any(joined) and not coordinator.signal and not process.is_alive():
            message = f"{process.name} ended before any rank started (try `comm-ops doctor`)"
            diagnosis = Diagnosis(EXIT_USAGE, f"{message}:\n{process.last_words()}")
        outcome = coordinator.conclude(diagnosis)
        all_dismissed = all(joined)
    if coordinator.signal:
        signal.raise_signal(coordinator.signal)
    return outcome
