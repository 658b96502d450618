"""Ctrl-C stops a simulated kernel, and not only the wait for it."""

import dataclasses
import signal

import numpy as np
import pytest
from support.sim_calls import copy_operators, edited, simulated

from comm_ops.abi import interrupts
from comm_ops.declaration import Limits, find_operator


@pytest.fixture
def ctrl_c_in_a_wait():
    ticks = []

    def strike(_number, frame):
        # Not at the first tick, so that the kernel has had time to start.
        ticks.append(frame.f_code.co_filename == interrupts.__file__)
        if ticks[-1] and sum(ticks) == 3:
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGALRM, strike)
    timer = signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    yield
    signal.setitimer(signal.ITIMER_REAL, *timer)
    signal.signal(signal.SIGALRM, earlier)


def test_an_endless_kernel_is_stopped_without_a_finding(tmp_path, ctrl_c_in_a_wait):
    copy_operators(tmp_path, "math/abs")
    operator = find_operator("abs", tmp_path)
    operator = dataclasses.replace(operator, limits={"all": Limits(dtypes=("float32",))})
    kernel, x = operator.directory / "op_kernel/abs.cpp", np.full(8, -1, np.float32)
    endless = "while (count == 8) PipeBarrier<PIPE_V>();\nAbs(y, x, count)"
    with edited(kernel, "Abs(y, x, count)", endless), simulated(operator) as call:
        with pytest.raises(KeyboardInterrupt):
            call(x=x, y=x.copy())
        interrupted = call.findings
        # A kernel that still ran would hold this one up until it was found to hang.
        y = np.zeros(4, np.float32)
        call(x=x[:4], y=y)
    assert interrupted == call.findings == [] and (y == 1).all()
