"""Run on one rank by test_pass_threads.py, on a host with two cores or more."""

import contextlib
import os
import runpy
import signal
import threading
from pathlib import Path
from unittest import mock

import torch

import comm_ops
from comm_ops.devices import pass_threads, passes
from comm_ops.devices.runtime import load_runtime

SHARED = runpy.run_path(str(Path(__file__).with_name("pass_checks.py")))
large_calls, bits_of = SHARED["large_calls"], SHARED["bits_of"]


def threads_of_a_pass():
    passes.forget_choices()
    comm_ops.all_gather_add(*torch.ones(2, 512, 512))
    return passes.choices()[0]["threads"]


def check_the_count_follows_torch():
    for count in (1, 2, 1, 2):
        torch.set_num_threads(count)
        assert threads_of_a_pass() == passes.threads() == count
    seen = []
    other = threading.Thread(target=lambda: seen.append(threads_of_a_pass()))
    other.start()
    other.join()
    assert seen == [2]


def check_no_thread_is_added_to_those_of_torch():
    torch.set_num_threads(2)
    torch.ones(1 << 20).sin()
    before = set(os.listdir("/proc/self/task"))
    assert threads_of_a_pass() == 2
    assert set(os.listdir("/proc/self/task")) <= before


def check_threads_change_no_bit():
    for name, call in large_calls().items():
        torch.set_num_threads(1)
        expected = bits_of(call)
        torch.set_num_threads(2)
        assert bits_of(call) == expected, name


def check_every_thread_flushes_subnormals_as_the_caller_does():
    torch.set_num_threads(2)
    tiny, half = torch.full((512, 512), 1e-40), torch.full((512, 512), 1e-7, dtype=torch.half)
    passes.use_instruction_set("portable")
    try:
        flushes = torch.set_flush_denormal(True)
        flushed, halves = (comm_ops.all_gather_add(each, each)[0] for each in (tiny, half))
    finally:
        torch.set_flush_denormal(False)
        passes.use_instruction_set(None)
    assert bool(flushed.any()) != flushes
    # No float16 is a subnormal float32.
    assert torch.equal(halves, half + half)
    assert (tiny + tiny).all() and comm_ops.all_gather_add(tiny, tiny)[0].all()


def check_a_rank_without_the_cores_keeps_to_one_thread():
    cores = os.sched_getaffinity(0)
    torch.set_num_threads(pass_threads.host_cores() + 1)
    assert threads_of_a_pass() == 1
    torch.set_num_threads(2)
    with contextlib.ExitStack() as undo:
        undo.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, [min(cores)])
        assert threads_of_a_pass() == 1
    with contextlib.ExitStack() as undo:
        undo.callback(pass_threads.use_torch_threads, load_runtime())
        with mock.patch.dict(os.environ, LOCAL_WORLD_SIZE=str(pass_threads.host_cores())):
            pass_threads.use_torch_threads(load_runtime())
        assert threads_of_a_pass() == 1
    assert threads_of_a_pass() == 2


def check_a_forked_child_keeps_off_the_threads_that_it_lacks():
    torch.set_num_threads(2)
    assert threads_of_a_pass() == 2
    if (child := os.fork()) == 0:
        signal.alarm(60)
        inherited = passes.threads()
        pass_threads.use_torch_threads(load_runtime())
        os._exit(10 * inherited + passes.threads())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11
