"""Kernels that are compiled when tiling first picks them."""

import logging
import shutil
import threading
import time
import uuid

import numpy as np
import pytest
from support import sim_calls
from support.jobs import Job, command
from support.sim_calls import PROJECT, call_on_ranks, edited, simulated

from comm_ops.build.sim_first_use import KernelsOnFirstUse
from comm_ops.declaration.catalog import find_operator
from comm_ops.devices.runtime import load_runtime
from comm_ops.errors import CallRefused, UsageError
from comm_ops.packaging.providers import find_provider

KERNEL = "experimental/bare/op_kernel/bare.cpp"
BROKEN_KEY = "#if TILING_KEY_VAR == 1\n  AscendC::NoSuchCall();\n#endif\n  if (TILING_KEY_IS(0))"
# It stands for a slow compiler on one rank, and shows no process that a job could recognise.
SLOW_ON_RANK_1 = """
import os, time
from comm_ops.build.sim_first_use import KernelsOnFirstUse
compile_now = KernelsOnFirstUse.compile
def compile_slowly(*arguments):
    time.sleep(5 * int(os.environ["PMI_RANK"]))
    return compile_now(*arguments)
KernelsOnFirstUse.compile = compile_slowly
"""


@pytest.fixture(autouse=True)
def on_first_use(monkeypatch):
    def find(*arguments, **options):
        return find_provider(*arguments, kernels_on_first_use=True, **options)

    monkeypatch.setattr(sim_calls, "find_provider", find)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("first_use")
    shutil.copytree(PROJECT / "experimental/bare", project / "experimental/bare")
    sim_calls.copy_operators(project, "math/abs")
    return project


def compilations(caplog):
    count = sum("compiling" in line for line in caplog.messages)
    caplog.clear()
    return count


def test_only_the_chosen_key_is_compiled_and_its_error_is_one_of_set_up(project, caplog):
    operator = find_operator("bare", project)
    find_provider(operator, "sim", kernels_on_first_use=True)
    caplog.set_level(logging.INFO, "comm_ops.build")
    fresh = f"// {uuid.uuid4()}\n{BROKEN_KEY}"
    with edited(project / KERNEL, "  if (TILING_KEY_IS(0))", fresh), simulated(operator) as bare:
        assert compilations(caplog) == 0
        bare(trap=False)
        assert compilations(caplog) == 1
        with pytest.raises(UsageError, match=r"bare.cpp does not compile. AscendC::NoSuchCall is"):
            bare(trap=True)
        compilations(caplog)
        bare(trap=False)
        assert compilations(caplog) == 0


def test_a_function_that_the_kernel_only_declares_is_named(project):
    declared = "void Absent(); Absent()"
    message = r"bare.cpp does not link. Absent is unknown.*extra_kernel_api.h"
    with (
        edited(project / KERNEL, "if (TILING_KEY_IS(1))", f"{declared}; if (TILING_KEY_IS(1))"),
        simulated(find_operator("bare", project)) as bare,
        pytest.raises(UsageError, match=message),
    ):
        bare(trap=False)


def test_a_build_of_all_keys_serves_first_uses_too(caplog):
    find_provider(find_operator("cbrt", PROJECT), "sim")
    with simulated("cbrt") as cbrt:
        caplog.set_level(logging.INFO, "comm_ops.build")
        x, seen = np.zeros(1, np.float32), np.zeros((3, 16), np.int32)
        cbrt(x=x, seen=seen, task_type=7)
        assert seen[:, 0].tolist() == [1, 2, 2] and compilations(caplog) == 0
        with pytest.raises(CallRefused, match="chose key 6, but the kernel's keys are: 0, 1, 7"):
            cbrt(x=x, seen=seen, task_type=6)


def test_a_run_does_not_mix_two_versions_of_a_kernel(project):
    with simulated(find_operator("bare", project)) as bare:
        bare(trap=False)
        with edited(project / KERNEL, "AscendC::Trap()", "return"):
            bare(trap=False)
            with pytest.raises(UsageError, match=r"bare\.cpp changed after this process loaded"):
                bare(trap=True)


def test_a_rank_that_is_already_in_the_call_waits_for_one_that_compiles(monkeypatch):
    compile_now, first = KernelsOnFirstUse.compile, threading.Lock()

    def compile_slowly_once(*arguments):
        kernel = compile_now(*arguments)
        if first.acquire(blocking=False):
            # Only this stretch has a limit, so that a busy machine cannot fail the rest.
            load_runtime().call("commOpsSetTimeout", 2.5)
            time.sleep(4)
            load_runtime().call("commOpsSetTimeout", 0)
        return kernel

    monkeypatch.setattr(KernelsOnFirstUse, "compile", compile_slowly_once)
    a, b = np.ones((4, 16), np.float16), np.ones((8, 16), np.float16)
    values = [{"a": a, "b": b, "c": np.zeros_like(b), "gather_out": b.copy()} for _ in range(2)]
    assert call_on_ranks(find_operator("all_gather_add"), values) == []
    assert all((each["c"] == 2).all() for each in values)


def run_abs(project, folder, *more):
    options = ["abs", "--device", "sim", "--project", project, *more]
    with Job(command("mpi", 2, [*options, "--shape", "8", "--dtype", "float32"]), folder) as job:
        return job.wait(), job.output


def test_a_slow_compilation_is_no_hang_in_a_job(project, tmp_path):
    declaration = project / "experimental/math/abs/op.py"
    with edited(declaration, "\nOPERATOR", f"{SLOW_ON_RANK_1}\nOPERATOR"):
        status, output = run_abs(project, tmp_path, "--timeout", "3")
    assert status == 0, output


def test_a_compile_error_ends_a_job_as_a_mistake_of_set_up(project, tmp_path):
    with edited(project / "experimental/math/abs/op_kernel/abs.cpp", "Abs(y,", "Bessel(y,"):
        status, output = run_abs(project, tmp_path)
    assert output.count("abs.cpp does not compile. Bessel is unknown") == 1, output
    assert status == 2 and "Traceback" not in output
