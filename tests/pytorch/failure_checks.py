"""Run on two ranks: a call that fails on one rank, threads, Ctrl-C and late ranks."""

import contextlib
import datetime
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist

import comm_ops
from comm_ops.devices.communicator import runtime_facts
from comm_ops.pytorch import eager
from comm_ops.pytorch.connection import CONNECTIONS

comm_ops.load_project(Path(__file__).parents[1] / "build/cpu_project")


def full(value):
    return torch.full((1, 1), float(value))


def total(value, group):
    return comm_ops.matmul_all_reduce(full(value), full(1), group=group).item()


@contextlib.contextmanager
def new_group(connected=True):
    group = dist.new_group(timeout=datetime.timedelta(seconds=120))
    if connected:
        total(0, group)
    yield group
    dist.barrier()
    dist.destroy_process_group(group)


def failing(place, error):
    def mistake(group):
        with mock.patch.object(*place, side_effect=error):
            comm_ops.matmul_all_reduce(full(1), torch.ones(1, 3), group=group)

    return mistake


def compiled_mistake(group, fullgraph=True):
    torch.compiler.reset()
    function = torch.compile(comm_ops.matmul_all_reduce, backend="eager", fullgraph=fullgraph)
    function(full(1).double(), full(1), group=group)


def compiled_with_short_out(group):
    torch.compiler.reset()
    function = torch.compile(comm_ops.matmul_all_reduce, backend="eager", fullgraph=True)
    function(full(1), full(1), group=group, out=torch.empty(0, 1))


ours, through_torch = comm_ops.matmul_all_reduce, torch.ops.comm_ops.matmul_all_reduce
MISTAKES = {
    "x1 has dtype float64": lambda group: ours(full(1).double(), full(1), group=group),
    "x2 has dtype float16": lambda group: ours(
        full(1).requires_grad_(), full(1).half(), None, group
    ),
    "x1 has dtype int32": lambda group: through_torch(
        full(1).int(), full(1), None, group.group_name
    ),
    "missing 1 required": lambda group: ours(full(1), group=group),
    "unexpected keyword": lambda group: ours(full(1), full(1), grop=group),
    "Expected a value of type": lambda group: through_torch(1, full(1), None, group.group_name),
    "missing value for argument": lambda group: through_torch.default(group_name=group.group_name),
    "x must be a torch.Tensor": lambda group: comm_ops.grid_sum(1, group=group),
    "a plan makes no copy": lambda group: comm_ops.plan(
        "matmul_all_reduce", torch.ones(2, 2).T, torch.ones(2, 2), group=group
    ),
    "unknown operator": lambda group: comm_ops.plan("matmul_allreduce", group=group),
    "no room": failing((eager, "_check"), MemoryError("no room")),
    "no compiler": failing((eager, "library_for"), OSError("no compiler")),
    "Ctrl-C": failing((eager, "_check"), KeyboardInterrupt("Ctrl-C")),
    "float64, but must": compiled_mistake,
    "has shape .0, 1., but must": compiled_with_short_out,
    "dtype float64, but": lambda group: compiled_mistake(group, fullgraph=False),
}


def assert_peers_are_told(group, mistake, message):
    if dist.get_rank() == 1:
        with pytest.raises(BaseException, match=message):
            mistake(group)
    else:
        with pytest.raises(RuntimeError, match=f"rank 1 refused.*{message}") as raised:
            total(1, group)
        assert raised.value.culprits == [1]
    # Rank 0 was told before rank 1 called again, and torch's own collectives are still in step.
    dist.barrier(group)
    with pytest.raises(RuntimeError, match="rank 1 refused"):
        total(2, group)


def check_a_failure_on_one_rank_reaches_its_peer():
    for message, mistake in MISTAKES.items():
        with new_group() as group:
            assert_peers_are_told(group, mistake, message)


def check_so_does_a_failure_of_the_first_call_on_a_group():
    for message in ("x1 has dtype float64", "a plan makes no copy", "float64, but must"):
        with new_group(connected=False) as group:
            assert_peers_are_told(group, MISTAKES[message], message)


def check_so_does_a_failure_of_a_launch():
    with new_group() as group:
        x = full(1)
        launch = comm_ops.plan("matmul_all_reduce", x, full(1), group=group)
        launch()
        x.resize_(2, 1)
        assert_peers_are_told(group, lambda _: launch(), "x1 changed")


def check_the_same_number_of_failures_leaves_the_group_usable():
    for connected in (False, True):
        with new_group(connected) as group:
            for message, mistake in MISTAKES.items():
                # Each counts once, however many layers it passes through.
                with pytest.raises(BaseException, match=message if dist.get_rank() else "float64"):
                    (mistake if dist.get_rank() else MISTAKES["x1 has dtype float64"])(group)
                assert not connected or total(1, group) == 2
            assert total(2, group) == 4


def check_a_group_can_be_connected_again():
    with new_group(connected=False) as group:
        for _ in range(2):
            with pytest.raises(TypeError, match="float64"):
                MISTAKES["x1 has dtype float64"](group)
            CONNECTIONS.pop(id(group)).close()
            assert total(1, group) == 2
            CONNECTIONS.pop(id(group)).close()


def check_a_rank_outside_a_group_disturbs_nobody():
    alone = dist.new_group([0])
    if dist.get_rank() == 1:
        with pytest.raises(ValueError, match="not a member"):
            total(1, alone)
    else:
        assert total(1, alone) == 1
    assert total(1, None) == 2


def in_threads(*jobs):
    """What each job returned or raised."""
    outcomes = [None] * len(jobs)
    all_started = threading.Barrier(len(jobs))

    def run(index):
        all_started.wait()
        try:
            outcomes[index] = jobs[index]()
        except RuntimeError as error:
            outcomes[index] = error

    threads = [threading.Thread(target=run, args=(index,)) for index in range(len(jobs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return outcomes


def callers(group):
    launches = [comm_ops.plan("matmul_all_reduce", full(v), full(1), group=group) for v in (1, 100)]
    return {
        "call": [lambda: total(1, group), lambda: total(100, group)],
        "plan": [lambda launch=launch: launch().item() for launch in launches],
    }


def in_turn(jobs, first):
    """Each job has a thread, but one waits until the other is done."""
    done = threading.Event()

    def take_turn(index):
        assert index == first or done.wait(120)
        try:
            return jobs[index]()
        finally:
            done.set()

    return in_threads(lambda: take_turn(0), lambda: take_turn(1))


def check_threads_that_take_turns_differently_are_told():
    for form in ("call", "plan"):
        with new_group() as group:
            jobs = callers(group)[form]
            assert in_turn(jobs, first=1) == [2, 200]
            for outcome in in_turn(jobs, first=dist.get_rank()):
                assert isinstance(outcome, RuntimeError) and "thread" in str(outcome), outcome


def check_threads_that_call_at_once_are_told():
    for form in ("call", "plan"):
        with new_group() as group:
            jobs = callers(group)[form]
            # Rank 1 stays away, so the first thread is still inside when the second comes.
            outcomes = in_threads(*jobs) if dist.get_rank() == 0 else []
            dist.barrier()
            for outcome in outcomes or in_threads(jobs[0]):
                assert isinstance(outcome, RuntimeError) and "two threads" in str(outcome), outcome


def check_a_thread_that_comes_during_a_repeated_launch_is_told():
    with new_group() as group:
        first, second = callers(group)["plan"]
        outcomes = []

        def interfere():
            wait_until_the_main_thread_waits()
            outcomes.extend(in_threads(second))

        assert first() == 2
        if dist.get_rank() == 0:
            (thread := threading.Thread(target=interfere)).start()
            with pytest.raises(RuntimeError, match="thread"):
                first()
            thread.join()
            assert "thread" in str(outcomes[0])
        dist.barrier()
        with pytest.raises(RuntimeError, match="thread"):
            first()


def check_threads_that_are_in_order_raise_no_alarm():
    with new_group() as first, new_group() as second, ThreadPoolExecutor(3) as pool:
        jobs = [
            lambda: {total(1, first) for _ in range(50)},
            lambda: {total(9, second) for _ in range(50)},
        ]
        assert (outcomes := in_threads(*jobs)) == [{2}, {18}], outcomes
        for value in range(4):
            if dist.get_rank() == value % 2:
                outcomes = in_threads(lambda value=value: total(value, first))
                assert outcomes == [2 * value], outcomes
            else:
                assert total(value, first) == 2 * value
            assert pool.submit(total, value, first).result() == 2 * value
    jobs = [lambda v=v: {comm_ops.abs(full(-v)).item() for _ in range(50)} for v in (1, 2)]
    assert in_threads(*jobs) == [{1}, {2}]


def wait_until_the_main_thread_waits():
    main = threading.main_thread().ident
    while True:
        time.sleep(0.05)
        stack = traceback.extract_stack(sys._current_frames()[main])
        if any(frame.name == "_hear" for frame in stack) or runtime_facts().get("waiting_for"):
            return


def press_ctrl_c_in_a_wait():
    wait_until_the_main_thread_waits()
    os.kill(os.getpid(), signal.SIGINT)


def check_ctrl_c_ends_a_wait():
    for connected in (True, False):
        with new_group(connected) as group:
            if dist.get_rank() == 0:
                threading.Thread(target=press_ctrl_c_in_a_wait).start()
                # Rank 1 comes only afterwards, so nothing else can end the wait.
                with pytest.raises(KeyboardInterrupt):
                    total(1, group)
            dist.barrier(group)
            with pytest.raises(RuntimeError, match=r"[Ii]nterrupt"):
                total(1, group)


def assert_rank_0_gives_up(group, setting):
    if dist.get_rank() == 0:
        with pytest.raises(RuntimeError, match=rf"rank 1 did not .* 0.5 s.*{setting}"):
            total(1, group)
    dist.barrier()
    with pytest.raises(RuntimeError, match="rank 1 did not"):
        total(1, group)


def check_a_call_waits_as_long_as_the_variable_says():
    for connected in (False, True):
        with new_group(connected) as group, mock.patch.dict(os.environ):
            if dist.get_rank() == 0:
                os.environ["HCCL_EXEC_TIMEOUT"] = "0.5"
            assert_rank_0_gives_up(group, r"(?<!which )HCCL_EXEC_TIMEOUT")


def check_or_else_as_long_as_its_group_says():
    with new_group(connected=False) as group:
        if dist.get_rank() == 0:
            dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=0.5), group)
        assert_rank_0_gives_up(group, "the process group's timeout")


def check_a_group_that_is_no_group_tells_all_groups():
    """It breaks the default group, so it comes last."""
    with new_group() as group:
        with pytest.raises(TypeError, match="group must be a ProcessGroup"):
            total(1, 3)
        assert total(1, group) == total(1, None) == 2
        assert_peers_are_told(group, lambda _: total(1, "no such"), "no process group")
