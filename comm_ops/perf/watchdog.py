"""Runs the measurement in a child process, since a call into a hung device never returns."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

from comm_ops.errors import EXIT_CRASH, EXIT_USAGE, EXIT_WRONG, UsageError
from comm_ops.job.processes import end_with_parent, signal_name
from comm_ops.perf.specification import Measurement, PerfRun

# Importing torch from a cold disk says nothing about the device.
_START_SECONDS = 300
_REPORT_SECONDS = 0.1


class Step(NamedTuple):
    stage: str
    done: float
    total: int


class Failure(NamedTuple):
    status: int
    message: str


def measure_with_deadline(run: PerfRun, show: Callable[[Step], None]) -> Measurement | Failure:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(run, sender, os.getpid()))
    child.start()
    sender.close()
    patience = max(run.timeout, _START_SECONDS)
    try:
        while receiver.poll(patience if run.timeout else None):
            message = receiver.recv()
            if not isinstance(message, Step):
                child.join(run.timeout or None)
                return message
            show(message)
            patience = run.timeout
        return _lost(run, f"stopped answering for {patience:g} s")
    except EOFError:
        child.join(5)
        code = child.exitcode or 0
        ending = signal_name(-code) if code < 0 else f"status {code}"
        return _lost(run, f"was lost: its process ended with {ending}")
    finally:
        child.kill()
        # A process stuck in a driver may outlast even SIGKILL.
        child.join(5)


def _lost(run: PerfRun, what: str) -> Failure:
    reset = "Reset it" + (" (see npu-smi)" if run.device == "npu" else " or free the machine")
    remedy = f"{reset}, then try `--sample-num 4 --skip-build`. `comm-ops doctor` checks the set-up"
    return Failure(EXIT_CRASH, f"{run.device} device {run.device_id} {what}. {remedy}")


def _work(run: PerfRun, pipe: Connection, parent: int) -> None:
    end_with_parent(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # torch_npu without CANN would break the import of torch itself.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    from comm_ops.perf.measure import ActivationError, measure

    last_sent = 0.0

    def report(stage: str, done: float, total: int) -> None:
        nonlocal last_sent
        if done in (0, total) or time.monotonic() - last_sent > _REPORT_SECONDS:
            last_sent = time.monotonic()
            pipe.send(Step(stage, done, total))

    try:
        pipe.send(Step("Starting", 0, 1))
        pipe.send(measure(run, report))
    except UsageError as error:
        pipe.send(Failure(EXIT_USAGE, str(error)))
    except ActivationError as error:
        pipe.send(Failure(EXIT_WRONG, f"{run.device} device {run.device_id}: {error}"))
    except RuntimeError as error:
        pipe.send(_lost(run, f"failed: {error}"))
