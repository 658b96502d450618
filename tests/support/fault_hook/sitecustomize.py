"""Plants one fault in one rank of an unmodified command. Python loads it from PYTHONPATH."""

import atexit
import ctypes
import dataclasses
import itertools
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

FAULT = json.loads(os.environ.get("COMM_OPS_TEST_FAULT", "null"))
RANKS = [os.environ.get(name) for name in ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")]
IS_VICTIM = bool(FAULT) and str(FAULT["rank"]) in RANKS
cases_done = 0
calls = itertools.count()


def raise_error():
    raise ArithmeticError("planted" + " fault")


def spin():
    while True:
        pass


def signal_supervisor(number):
    os.kill(os.getppid(), number)
    time.sleep(3600)


ACTIONS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "terminate": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "segfault": lambda: ctypes.string_at(8),
    "abort": os.abort,
    "exit": lambda: os._exit(0),
    "sys_exit": lambda: sys.exit(0),
    "raise": raise_error,
    "kill_supervisor": lambda: signal_supervisor(signal.SIGKILL),
    "terminate_supervisor": lambda: signal_supervisor(signal.SIGTERM),
    "sleep": lambda: time.sleep(3600),
    "spin": spin,
    "hold_gil": lambda: [ctypes.PyDLL(None).sleep(3600) for _ in range(100)],
    "stop": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "skip": lambda: None,
    "disagree": lambda: None,
}


def fire():
    Path(FAULT["marker"]).write_text(str(cases_done))
    ACTIONS[FAULT["kind"]]()


def inside_impl():
    """Called by the Python operator of the campaign. True if it should skip its collective."""
    if IS_VICTIM and FAULT["moment"] == "impl" and next(calls) >= FAULT["count"]:
        fire()
        return True
    return False


def plant():
    from comm_ops.job.worker import Worker

    work, step, finished = Worker._work, Worker.step, Worker.finished
    moment, steps = FAULT["moment"], itertools.count()

    def faulty_work(self, assignment, invitation):
        if moment == "start":
            fire()
        if FAULT["kind"] == "disagree":
            options = dataclasses.replace(assignment.options, shape=(24, 32))
            assignment = dataclasses.replace(assignment, options=options)
        status = work(self, assignment, invitation)
        if moment == "exit":
            atexit.register(fire)
        elif moment in ("step", "timer"):
            # The work was too short for the count or the timer, so this is the last chance.
            fire()
        return status

    def faulty_step(self, stage, case=None, call=None):
        step(self, stage, case, call)
        if moment == stage:
            fire()
        if self._case and next(steps) == FAULT["count"]:
            if moment == "step":
                fire()
            elif moment == "timer":
                threading.Timer(FAULT["count"] / 1e4, fire).start()

    def counting_finished(self, case, result):
        global cases_done
        finished(self, case, result)
        cases_done += 1

    Worker._work, Worker.step, Worker.finished = faulty_work, faulty_step, counting_finished


if IS_VICTIM:
    plant()
